// The findings whose cause lies within a rank, and shows in its own samples and memory.

#include <algorithm>

#include "analysis/findings/findings.hpp"
#include "base/clock.hpp"
#include "format/metric_names.hpp"
#include "symbols/spelling.hpp"

namespace mpisample::analysis {
namespace {

using Kind = Finding::Kind;

/// How much of each rank's elapsed time a burden takes. The burden of another thread counts only as far as the leader,
/// the thread that stands for the rank, sleeps or waits meanwhile.
std::vector<double> lengths_of(const SampleEvidence& evidence, Burden burden) {
    std::vector<double> lengths(evidence.times.size());
    for (std::size_t rank = 0; rank < lengths.size(); ++rank) {
        const StateWeights& states = evidence.times[rank].states;
        auto [leader, busiest_other, all] = evidence.rank_burdens[rank].of(burden);
        // The replay may have found a part of a collective on a file to be waiting.
        if (burden == Burden::io) leader = std::min(leader, states.of(State::io));
        const std::uint64_t waiting = states.of(State::blocked) + states.of(State::openmp_wait);
        lengths[rank] = static_cast<double>(std::clamp(busiest_other, leader, leader + waiting));
    }
    return lengths;
}

/// Fills in the finding's place: the function that has most of the burden, its heaviest line, and the heaviest subject.
void name_place(const SampleEvidence& evidence, Burden burden, Finding& finding) {
    const CodePaths& paths = evidence.paths;
    const Profile& profile = evidence.profile;
    const auto path_of = [&](const Count& count) {
        const Path path = paths.path_of_stack(count.stack);
        return burden == Burden::garbage_collection || paths.is_mpi_call(path) || paths.is_gpu_call(path)
                   ? paths.caller_of(path)
                   : path;
    };
    struct Sum {
        double weight = 0;
        Count heaviest{};
    };
    std::map<std::string_view, Sum> by_function;
    std::map<std::string_view, double> by_subject;
    double all = 0;
    for (const Count& count : profile.counts) {
        if (evidence.burdens.of(count) != burden) continue;
        const auto weight = static_cast<double>(count.weight);
        Sum& sum = by_function[paths.name(path_of(count))];
        sum = {sum.weight + weight, count.weight > sum.heaviest.weight ? count : sum.heaviest};
        by_subject[evidence.burdens.subject(count)] += weight;
        all += weight;
    }
    const auto& [function, sum] =
        *std::ranges::max_element(by_function, {}, [](const auto& entry) { return entry.second.weight; });
    finding.function = function;
    finding.caller = paths.name(burden == Burden::slow_library
                                    ? path_of({.stack = evidence.burdens.caller_of_library(sum.heaviest.stack)})
                                    : paths.caller_of(path_of(sum.heaviest)));
    finding.function_share = sum.weight / all;
    for (StackId stack = sum.heaviest.stack; stack != root_stack && finding.file.empty();
         stack = profile.stacks[stack].caller) {
        const Frame& frame = profile.frames[profile.stacks[stack].frame];
        if (frame.name == function) finding.file = frame.file, finding.line = frame.line;
    }
    by_subject.erase("");
    if (by_subject.empty()) return;
    finding.subject = largest_key(by_subject);
    finding.subject_share = by_subject[finding.subject] / all;
}

/// A scenario in which `share` of the burden is removed from each path of the main threads.
Scenario without_burden(const SampleEvidence& evidence, Burden burden, double share) {
    std::vector<double> borne(evidence.paths.size()), all(borne.size());
    for (const Count& count : evidence.profile.counts) {
        if (!count.main_thread || !shows_code(count)) continue;
        const Path path = evidence.paths.path_of_stack(count.stack);
        all[path] += static_cast<double>(count.weight);
        if (evidence.burdens.of(count) == burden) borne[path] += static_cast<double>(count.weight);
    }
    Scenario scenario{std::vector<double>(all.size(), 1)};
    for (Path path = 0; path < all.size(); ++path)
        scenario.left[path] -= all[path] > 0 ? share * borne[path] / all[path] : 0;
    return scenario;
}

/// Empty unless the burden is notable on some rank.
std::optional<Candidate> detect(const SampleEvidence& evidence, Burden burden, Kind kind) {
    const std::vector<double> lengths = lengths_of(evidence, burden);
    if (!evidence.is_notable(std::ranges::max(lengths))) return std::nullopt;
    Candidate candidate{evidence.finding_for(kind, lengths)};
    std::uint64_t all = 0;
    for (const RankBurdens& rank : evidence.rank_burdens) all += rank.of(burden).all;
    if (burden != Burden::io) candidate.finding.cost_s = evidence.profile.amount(all);
    name_place(evidence, burden, candidate.finding);
    return candidate;
}

/// Sets the saving of a remedy that is known to remove `share` of the burden. The replay refines it later, if it can.
void estimate_gain(const SampleEvidence& evidence, Burden burden, double share, Candidate& candidate) {
    Finding& finding = candidate.finding;
    finding.estimate_gain(share * finding.max_saving_s);
    // The replay knows only the code of the threads that call MPI.
    const RankBurdens::Part& worst = evidence.rank_burdens[finding.ranks.front()].of(burden);
    if (2 * worst.leader >= worst.busiest_other && !evidence.times[finding.ranks.front()].mpi_thread)
        candidate.fix = without_burden(evidence, burden, share);
}

/// The share of a rank's page-fault time that comes from freeing memory and allocating it again. That can be saved,
/// whereas a page's first touch cannot. Only first touches raise the peak of resident memory. So the faults just before
/// each rise of the peak, back to about the recorder's previous reading, count as first touches, up to the most that so
/// many new pages could cost. All other faults are repeated ones.
double share_of_repeated_faults(const SampleEvidence& evidence, std::size_t index) {
    // The most that a first touch costs, as in a virtual machine whose host has to find a page too.
    constexpr double most_fault_s_per_byte = 2.5e-9;
    struct Rise {
        std::int64_t from_ns, to_ns;
        double most_s, faults_s = 0;
    };
    const Profile& profile = evidence.profile;
    const auto rank = profile.open_rank(index);
    std::uint64_t peak = rank->value_before_range(format::names::peak_resident).value_or(0);
    std::vector<Rise> rises;
    for (const format::MetricValue& value : rank->metric_values(format::names::peak_resident)) {
        const std::int64_t since_reading_ns =
            std::max(50 * base::ns_per_ms, (value.time_ns - profile.ranks[index].start_ns) / 8);
        const std::uint64_t bytes = value.value - std::min(value.value, std::exchange(peak, value.value));
        rises.push_back(
            {value.time_ns - since_reading_ns, value.time_ns, static_cast<double>(bytes) * most_fault_s_per_byte});
    }
    double all_s = 0, first_s = 0;
    rank->read_timeline([&](std::span<const TimedCount> samples) {
        for (const TimedCount& sample : samples) {
            if (evidence.burdens.of(sample) != Burden::page_faults) continue;
            all_s += profile.amount(sample.weight);
            const auto rise = std::ranges::lower_bound(rises, sample.begin_ns, {}, &Rise::to_ns);
            if (rise != rises.end() && sample.end_ns >= rise->from_ns) rise->faults_s += profile.amount(sample.weight);
        }
    });
    for (const Rise& rise : rises) first_s += std::min(rise.faults_s, rise.most_s);
    return all_s > 0 && peak != 0 ? 1 - first_s / all_s : 0;
}

}  // namespace

void detect_memory(const SampleEvidence& evidence, std::vector<Candidate>& candidates) {
    std::optional<Candidate> faults = detect(evidence, Burden::page_faults, Kind::page_faults);
    const std::vector<std::size_t>& growing = evidence.costs.memory.growing;
    const double repeated = faults ? share_of_repeated_faults(evidence, faults->finding.ranks.front()) : 0;
    const bool are_repeated = repeated >= 0.5;
    if (!growing.empty()) {
        // Memory becomes resident by page faults, so those show where it grows.
        const std::vector<double> lengths = lengths_of(evidence, Burden::page_faults);
        Finding finding = evidence.finding_for(Kind::memory_growth, lengths);
        if (std::ranges::max(lengths) > 0 && !are_repeated) name_place(evidence, Burden::page_faults, finding);
        if (are_repeated) finding.max_saving_s = finding.cost_s = 0;
        finding.ranks = growing;
        candidates.push_back({std::move(finding)});
    }
    if (!faults || (!growing.empty() && !are_repeated)) return;
    if (are_repeated) {
        faults->finding.form = Finding::Form::repeated_faults;
        estimate_gain(evidence, Burden::page_faults, repeated, *faults);
    }
    candidates.push_back(std::move(*faults));
}

void detect_needless_work(const SampleEvidence& evidence, std::vector<Candidate>& candidates) {
    for (const auto& [burden, kind] : {std::pair(Burden::system_calls, Kind::system_calls),
                                       std::pair(Burden::garbage_collection, Kind::garbage_collection)}) {
        std::optional<Candidate> candidate = detect(evidence, burden, kind);
        if (!candidate) continue;
        estimate_gain(evidence, burden, 1, *candidate);
        candidates.push_back(std::move(*candidate));
    }
}

/// Reports launching only if it takes longer than the waits for the GPU. A rank that waits longer has launched faster
/// than the GPU could work, so cheaper launches would gain nothing.
void detect_launching(const SampleEvidence& evidence, std::vector<Candidate>& candidates) {
    std::optional<Candidate> candidate = detect(evidence, Burden::launching, Kind::gpu_idle);
    if (!candidate) return;
    Finding& finding = candidate->finding;
    finding.gpu_wait_s = evidence.profile.amount(evidence.times[finding.ranks.front()].states.of(State::gpu_wait));
    if (finding.gpu_wait_s < finding.late_s) candidates.push_back(std::move(*candidate));
}

void detect_slow_work(const SampleEvidence& evidence, std::vector<Candidate>& candidates) {
    for (const auto& [burden, kind] :
         {std::pair(Burden::io, Kind::io), std::pair(Burden::slow_library, Kind::slow_library)}) {
        if (auto candidate = detect(evidence, burden, kind)) candidates.push_back(std::move(*candidate));
    }
    const Loop* const loop = evidence.burdens.scalar_loop();
    std::optional<Candidate> scalar = detect(evidence, Burden::scalar_loop, Kind::scalar_loop);
    if (loop == nullptr || !scalar) return;
    Finding& finding = scalar->finding;
    // The finding so far has the line of the heaviest sample. The loop's own line is better, unless it lies in the
    // standard library.
    if (!symbols::is_in_standard_library(loop->place.function) && loop->place.line != 0)
        finding.file = loop->place.file, finding.line = loop->place.line;
    finding.function_share = 1;
    finding.cpu_vector_bits = evidence.burdens.cpu_vector_bits();
    if (loop->may_be_memory_bound) finding.form = Finding::Form::mostly_loads;
    candidates.push_back(std::move(*scalar));
}

}  // namespace mpisample::analysis

#include "analysis/waiting/wait_graph.hpp"

#include <fmt/format.h>

#include <map>
#include <tuple>

#include "analysis/waiting/partners.hpp"
#include "base/error.hpp"
#include "base/numbering.hpp"
#include "base/pair_table.hpp"
#include "format/partners.hpp"
#include "model/parallel.hpp"

namespace mpisample::analysis {
namespace {

/// These bound the memory: a larger run is looked at less often than it was sampled.
constexpr std::int64_t most_instants = 1 << 22;
constexpr std::int64_t most_cells = 1 << 25;

/// A cell has to hold a place among them, and a few more are needed for what does not fit.
constexpr std::size_t most_waits_of_rank = 240;

/// A wait as one rank's file names it.
struct WaitKey {
    Wait::Kind kind = Wait::Kind::unknown;
    std::optional<std::uint32_t> group;  ///< Without one, the wait is this rank's own.
    bool is_open = false;                ///< It gathers peers that did not fit elsewhere.
    std::vector<std::uint32_t> peers;

    bool operator<(const WaitKey& other) const {
        return std::tie(kind, group, is_open, peers) < std::tie(other.kind, other.group, other.is_open, other.peers);
    }
};

struct NamedWait {
    WaitKey key;
    double amount = 0, doubtful = 0;
};

std::vector<StackId> paths_without_lines(const Profile& profile, const MpiStacks& mpi) {
    base::Numbering<std::string_view> names;
    std::vector<std::uint32_t> name_of;
    for (const Frame& frame : profile.frames) name_of.push_back(names.number(frame.name));
    base::PairTable table;
    table.add({~std::uint64_t{0}, 0});
    std::vector<StackId> paths(mpi.size());
    for (StackId stack = 1; stack < mpi.size(); ++stack) {
        const auto [caller, frame] = profile.stacks[stack];
        paths[stack] = mpi.in_mpi(caller) ? paths[caller] : table.add({paths[caller], name_of[frame]});
    }
    return paths;
}

/// Numbers the waits of one rank.
class WaitNames {
public:
    explicit WaitNames(std::map<std::uint32_t, std::uint32_t> groups) : groups_(std::move(groups)) {}

    std::size_t place_of(format::Context context, bool finalizes) {
        partners_.read(context);
        key_.peers.clear();
        key_.is_open = false;
        key_.group = RankGroups::world;
        key_.kind = finalizes ? Wait::Kind::finalize : Wait::Kind::unknown;
        if (!finalizes) name_partners();
        auto found = places_.find(key_);
        if (found == places_.end() && waits.size() >= most_waits_of_rank && key_.kind != Wait::Kind::finalize) {
            if (key_.group) key_ = {Wait::Kind::unknown, RankGroups::world, false, {}};
            key_.is_open = !key_.group;
            key_.peers.clear();
            found = places_.find(key_);
        }
        if (found == places_.end()) {
            found = places_.emplace(key_, waits.size()).first;
            waits.push_back({key_});
        }
        if (key_.is_open) gather_peers(waits[found->second].key.peers);
        return found->second;
    }

    bool saw_partners() const { return !partners_.call.empty(); }

    std::vector<NamedWait> waits;

private:
    void name_partners() {
        if (partners_.in_collective || partners_.any_source_in) {
            const auto group = groups_.find(format::partners::group_in(
                partners_.in_collective ? *partners_.communicator : *partners_.any_source_in));
            if (group == groups_.end()) return;
            key_.kind = partners_.in_collective ? Wait::Kind::collective : Wait::Kind::any_source;
            key_.group = group->second;
        } else if (!partners_.peers.empty()) {
            key_.kind = partners_.takes_any() ? Wait::Kind::any_source : Wait::Kind::peers;
            key_.group.reset();
            key_.is_open = partners_.has_more;
            if (!key_.is_open) gather_peers(key_.peers);
        }
    }

    void gather_peers(std::vector<std::uint32_t>& sorted) const {
        for (const Partners::Peer& peer : partners_.peers) {
            const auto place = std::ranges::lower_bound(sorted, peer.rank);
            if (place == sorted.end() || *place != peer.rank) sorted.insert(place, peer.rank);
        }
    }

    std::map<std::uint32_t, std::uint32_t> groups_;
    std::map<WaitKey, std::size_t> places_;
    Partners partners_;
    WaitKey key_;
};

Wait wait_for_ranks(Wait::Kind kind, const std::vector<std::uint32_t>& ranks, const RankGroups& groups) {
    Wait wait;
    wait.kind = kind;
    for (const std::uint32_t rank : ranks) {
        if (const auto index = groups.index_of_rank(rank)) wait.partners.push_back(*index);
    }
    wait.lacks_partners = kind == Wait::Kind::peers && wait.partners.size() < ranks.size();
    return wait;
}

}  // namespace

TimeSpan time_span(const Profile& profile) {
    if (profile.ranks.empty()) return {};
    const auto first = std::ranges::min_element(profile.ranks, {}, &model::Rank::start_ns)->start_ns;
    const auto last = std::ranges::max_element(profile.ranks, {}, &model::Rank::end_ns)->end_ns;
    const auto from = std::min(std::max(first, profile.selection.from_ns), last);
    return {from, std::max(from + 1, std::min(last, profile.selection.to_ns))};
}

Instants::Instants(const Profile& profile) : span(time_span(profile)) {
    const format::Header& header = profile.run.header;
    if (!header.event_is_time) {
        throw base::Error(fmt::format("blame needs samples of time, and this run counted {}; record it without --event",
                                      header.event));
    }
    const auto period_ns = std::max<std::int64_t>(1, static_cast<std::int64_t>(header.period));
    const auto ranks = static_cast<std::int64_t>(profile.ranks.size()) + 1;
    step_ns = std::max(period_ns, (span.to_ns - span.from_ns) / std::min(most_instants, most_cells / ranks + 1) + 1);
    count = before(span.to_ns);
    periods_each = static_cast<double>(step_ns) / static_cast<double>(period_ns);
}

/// One pass over one rank's timeline.
class WaitGraph::Reading {
public:
    /// `work` is zero for every path, before and after.
    Reading(const WaitGraph& graph, RankWaits& rank, WaitNames& names, std::vector<double>& work)
        : graph_(graph), rank_(rank), names_(names), work_(work) {
        rank.cells.resize(graph.instants.count);
    }

    void add(const TimedCount& sample) {
        if (!rank_.times.follows(sample)) return;
        const Part part = graph_.part_of(sample);
        if (sample.kind == SampleKind::running) ++samples_, sampled_ += sample.weight;
        if (part == Part::starts) start(sample);
        if (part == Part::works && !is_finished_) add_work(sample);
        if (part == Part::waits || part == Part::may_wait || part == Part::finalizes) add_wait(sample, part);
    }

    void finish() {
        std::ranges::sort(paths_);
        rank_.profile.reserve(paths_.size());
        for (const StackId path : paths_) {
            rank_.profile.push_back({path, static_cast<float>(work_[path])});
            rank_.work += std::exchange(work_[path], 0);
        }
        if (samples_ != 0) rank_.sample_weight = static_cast<double>(sampled_) / static_cast<double>(samples_);
    }

    bool saw_partners = false;
    const format::ContextField* last_context = nullptr;

private:
    void mark(const TimedCount& sample, std::size_t cell) {
        const std::size_t end = graph_.instants.before(sample.end_ns);
        for (std::size_t at = graph_.instants.before(sample.begin_ns); at < end; ++at)
            rank_.cells[at] = static_cast<std::uint8_t>(cell);
    }

    /// MPI_Init evens out what comes before it, so that says nothing about who is late afterwards.
    void start(const TimedCount& sample) {
        mark(sample, RankWaits::works);
        // System time can get its stack seconds later, and then comes after the work that followed it.
        if (sample.end_ns < last_work_begin_ns_) return;
        is_finished_ = false;
        rank_.finished_ns = std::numeric_limits<std::int64_t>::max();
        if (!names_.waits.empty()) return;
        rank_.started_ns = std::max(rank_.started_ns, sample.end_ns);
        for (const StackId path : std::exchange(paths_, {})) work_[path] = 0;
    }

    void add_work(const TimedCount& sample) {
        if (sample.weight == 0) return;
        mark(sample, RankWaits::works);
        last_work_begin_ns_ = std::max(last_work_begin_ns_, sample.begin_ns);
        const StackId path = graph_.path(sample.stack);
        if (work_[path] == 0) paths_.push_back(path);
        work_[path] += static_cast<double>(sample.weight);
    }

    void add_wait(const TimedCount& sample, Part part) {
        const bool finalizes = part == Part::finalizes;
        // Samples of one batch that have the same context share its memory.
        const bool is_as_last = !finalizes && !sample.context.empty() && sample.context.data() == last_context;
        if (!is_as_last) place_ = names_.place_of(sample.context, finalizes);
        last_context = finalizes ? nullptr : sample.context.data();
        saw_partners |= names_.saw_partners();
        mark(sample, RankWaits::first_wait + place_);
        if (finalizes) {
            if (!std::exchange(is_finished_, true)) rank_.finished_ns = sample.end_ns;
            return;
        }
        names_.waits[place_].amount += static_cast<double>(sample.weight);
        if (part == Part::may_wait) names_.waits[place_].doubtful += static_cast<double>(sample.weight);
    }

    const WaitGraph& graph_;
    RankWaits& rank_;
    WaitNames& names_;
    std::vector<double>& work_;
    std::vector<StackId> paths_;
    std::size_t place_ = 0;
    std::uint64_t samples_ = 0, sampled_ = 0;
    std::int64_t last_work_begin_ns_ = 0;
    bool is_finished_ = false;
};

WaitGraph::WaitGraph(const Profile& profile, const MpiStacks& mpi, const MeasureRank& measure)
    : instants(profile),
      ranks(profile.ranks.size()),
      waits_for_rank(ranks.size()),
      parts_(mpi.size()),
      paths_(paths_without_lines(profile, mpi)) {
    for (StackId stack = 0; stack < parts_.size(); ++stack) {
        for (std::size_t kind = 0; kind < sample_kind_count; ++kind)
            parts_[stack][kind] = part_in(mpi, stack, static_cast<SampleKind>(kind));
    }
    RankGroups groups(profile);
    std::vector<std::vector<NamedWait>> named(ranks.size());
    std::vector<std::uint8_t> has_partners(ranks.size());
    std::vector<std::vector<double>> work(model::worker_count(profile.selection.jobs));
    profile.for_each_rank("finding waits", [&](std::size_t index, model::RankReader& rank, unsigned worker) {
        ranks[index].times = measure(index, rank, worker);
        WaitNames names(groups.read(rank.file()));
        work[worker].resize(mpi.size() + 1);
        Reading reading(*this, ranks[index], names, work[worker]);
        rank.read_timeline([&](std::span<const TimedCount> samples) {
            reading.last_context = nullptr;
            for (const TimedCount& sample : samples) reading.add(sample);
        });
        reading.finish();
        named[index] = std::move(names.waits);
        has_partners[index] = reading.saw_partners;
    });

    const bool any_has_partners = std::ranges::count(has_partners, 1) > 0;
    std::map<std::pair<Wait::Kind, std::uint32_t>, std::uint32_t> shared;
    for (std::uint32_t index = 0; index < ranks.size(); ++index) {
        for (const auto& [key, amount, doubtful] : std::exchange(named[index], {})) {
            auto number = static_cast<std::uint32_t>(waits.size());
            if (key.group) number = shared.try_emplace({key.kind, *key.group}, number).first->second;
            if (number == waits.size())
                waits.push_back(wait_for_ranks(key.kind, key.group ? groups.members(*key.group) : key.peers, groups));
            waits[number].doubtful += doubtful;
            ranks[index].waits.push_back({number, amount});
        }
    }
    measure_finalizing();
    for (std::uint32_t index = 0; index < ranks.size(); ++index) {
        for (const auto [number, amount] : ranks[index].waits) {
            waits[number].waiters.push_back({index, amount});
            waits[number].amount += amount;
            ranks[index].waiting += amount;
        }
    }
    for (std::uint32_t number = 0; number < waits.size(); ++number) {
        if (!any_has_partners) waits[number].kind = Wait::Kind::unknown;
        for (const std::uint32_t partner : waits[number].partners) waits_for_rank[partner].push_back(number);
    }
}

/// MPI_Finalize takes every rank some time. It is waiting only while another rank still works.
void WaitGraph::measure_finalizing() {
    std::vector<std::uint8_t> any_works(instants.count);
    for (const RankWaits& rank : ranks) {
        std::ranges::transform(rank.cells, any_works, any_works.begin(),
                               [](std::uint8_t cell, std::uint8_t any) { return any | (cell == RankWaits::works); });
    }
    for (RankWaits& rank : ranks) {
        for (std::size_t place = 0; place < rank.waits.size(); ++place) {
            if (waits[rank.waits[place].wait].kind != Wait::Kind::finalize) continue;
            for (std::size_t at = 0; at < instants.count; ++at) {
                if (rank.cells[at] != RankWaits::first_wait + place) continue;
                if (any_works[at] == 0) rank.cells[at] = RankWaits::absent;
                rank.waits[place].amount += any_works[at] * instants.periods_each;
            }
        }
    }
}

WaitGraph::Part WaitGraph::part_in(const MpiStacks& mpi, StackId stack, SampleKind kind) {
    const State state = mpi.state({.stack = stack, .kind = kind});
    if (state == State::mpi_wait) return Part::waits;
    if (is_in_finalize(mpi, stack)) return Part::finalizes;
    // Unknown time may itself be waiting.
    if (state == State::unknown || mpi.role(stack) == CallRole::shut_down) return Part::none;
    if (mpi.role(stack) == CallRole::start_up && mpi.call(stack).starts_with("MPI_Init")) return Part::starts;
    return state == State::mpi_other ? Part::may_wait : Part::works;
}

WaitGraph::Part WaitGraph::part_of(const TimedCount& sample) const {
    const Part part = parts_[sample.stack][static_cast<std::size_t>(sample.kind)];
    if (part != Part::may_wait) return part;
    const auto names_partner = [](const format::ContextField& field) {
        return field.key == format::ContextKey::peer || field.key == format::ContextKey::collective;
    };
    return std::ranges::any_of(sample.context, names_partner) ? part : Part::works;
}

bool WaitGraph::is_work(std::size_t index, const TimedCount& sample) const {
    const Part part = part_of(sample);
    return (part == Part::works || part == Part::starts) && ranks[index].times.follows(sample) &&
           sample.end_ns <= ranks[index].finished_ns;
}

}  // namespace mpisample::analysis

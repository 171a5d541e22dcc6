#include "format/writer.hpp"

#include <map>

#include "base/error.hpp"
#include "base/pair_table.hpp"
#include "format/definitions.hpp"
#include "format/samples.hpp"

namespace mpisample::format {
namespace {

// These bound the writer's memory, however long the run and however varied its stacks.
constexpr std::size_t most_pending_bytes = 1 << 18;
constexpr std::size_t most_pending_samples = 1 << 13;
constexpr std::uint32_t most_remembered_stacks = (1 << 17) - 1;
constexpr std::uint32_t most_counts_in_epoch = (1 << 15) - 1;

/// An epoch's counts are written when it ends. For an unfinished file, a reader has to decode the last epoch's timeline
/// instead, so an epoch must not be too long.
constexpr std::uint64_t most_samples_in_epoch = 1 << 18;

/// While keep_timeline() is off, only the counts have the stacks. Those of the last epoch are lost if the writer is
/// killed, so epochs are then kept short.
constexpr std::int64_t longest_untimed_epoch_ns = 10'000'000'000;

/// No module has this id, so it sets truncated roots apart in the table of stacks.
constexpr ModuleId no_module = ~ModuleId{0};

/// The resolution of sample times. An eighth of a period is fine enough to keep samples in order, and costs about one
/// bit for each.
std::int64_t tick_for(const Header& header) {
    constexpr std::uint64_t shortest = 1'000, longest = 125'000;
    return static_cast<std::int64_t>(header.event_is_time ? std::clamp(header.period / 8, shortest, longest) : longest);
}

}  // namespace

struct Writer::State {
    void seal_definitions() {
        if (definitions.size() != 0) encoder.encode(ChunkKind::definitions, 0, {definitions.take()}, sealed);
    }

    void seal_definitions_if_large() {
        if (definitions.size() >= most_pending_bytes) seal_definitions();
    }

    void seal_timeline() {
        seal_definitions();
        for (const auto& [key, sum] : std::exchange(untimed, {})) samples.push_back(sum);
        if (!samples.empty()) encode_timeline(samples, contexts, tick_ns, epoch, encoder, sealed);
        samples.clear();
        contexts.clear();
    }

    void seal_extension() {
        if (extension.empty()) return;
        seal_definitions();
        encoder.encode(ChunkKind::extension, extension_kind, {std::exchange(extension, {})}, sealed);
    }

    void seal_epoch() {
        seal_timeline();
        if (weights.empty()) return;
        std::vector<Count> counts;
        counts.reserve(weights.size());
        for (std::uint32_t index = 0; index < count_keys.size(); ++index) {
            const auto [place, manner] = count_keys[index];
            counts.push_back({base::high_half(place), base::low_half(place), base::high_half(manner),
                              static_cast<SampleKind>(manner & 0xff), weights[index], base::low_half(manner) >> 8});
        }
        encode_counts(counts, epoch++, encoder, sealed);
        count_keys.clear();
        weights.clear();
        samples_in_epoch = 0;
        first_untimed_ns.reset();
    }

    void add_untimed(const Sample& sample) {
        const SampleKind kind = is_off_cpu(sample.kind) ? sample.kind : SampleKind::lost;
        Sample& sum = untimed.try_emplace({sample.thread, kind}, Sample{.weight = 0}).first->second;
        sum = {std::max(sum.time_ns, sample.time_ns),
               sample.thread,
               empty_stack,
               no_region,
               kind,
               std::min(sum.weight + sample.weight, limit::weight)};
        if (!first_untimed_ns) first_untimed_ns = sample.time_ns;
    }

    StackId define_stack(StackId caller, Frame frame) {
        if (stacks.size() == most_remembered_stacks) {
            first_remembered_stack += stacks.size();
            stacks.clear();
        }
        const StackId id =
            first_remembered_stack + stacks.add({base::join_halves(caller, frame.module), frame.address});
        if (frame.module == no_module) {
            definitions.add_root(id, static_cast<base::Truncation>(frame.address));
        } else {
            definitions.add_stack(id, caller, frame);
        }
        seal_definitions_if_large();
        return id;
    }

    StackId find_or_define_stack(StackId caller, Frame frame) {
        if (const auto known = stacks.find({base::join_halves(caller, frame.module), frame.address})) {
            return first_remembered_stack + *known;
        }
        if (first_remembered_stack + stacks.size() < limit::stacks - 1) return define_stack(caller, frame);
        if (!overflow_root) {
            definitions.add_note("the file reached its limit of distinct stacks; new ones are shown as truncated");
            overflow_root =
                define_stack(empty_stack, {no_module, static_cast<std::uint8_t>(base::Truncation::too_deep)});
        }
        return *overflow_root;
    }

    std::int64_t tick_ns = 0;
    ChunkEncoder encoder;
    Buffer sealed;  ///< Whole chunks, for the next flush.

    DefinitionEncoder definitions;
    std::int64_t delivery_delay_ns = 0;
    ModuleId modules = 0;
    ThreadId threads = 0;
    std::map<std::pair<RegionId, std::string>, RegionId> regions;
    base::PairTable stacks;
    StackId first_remembered_stack = empty_stack + 1;
    std::optional<StackId> overflow_root;

    MetricId metrics = sampled_event + 1;
    std::vector<Sample> samples;
    Contexts contexts;
    bool keeps_timeline = true;
    std::map<std::pair<ThreadId, SampleKind>, Sample> untimed;
    std::optional<std::int64_t> first_untimed_ns;
    std::uint32_t epoch = 0;
    std::uint64_t samples_in_epoch = 0;
    base::PairTable count_keys;
    std::vector<std::uint64_t> weights;

    std::uint32_t extension_kind = 0;
    Buffer extension;
};

Writer::Writer(const Header& header) : state_(std::make_unique<State>()) {
    state_->tick_ns = tick_for(header);
    append(state_->sealed, file_magic);
    append(state_->sealed, {reinterpret_cast<const std::uint8_t*>(&file_version), sizeof file_version});
    state_->encoder.encode(ChunkKind::header, file_version, {encode_header(header)}, state_->sealed);
}

Writer::Writer(Writer&&) noexcept = default;
Writer& Writer::operator=(Writer&&) noexcept = default;
Writer::~Writer() = default;

ModuleId Writer::add_module(const Module& module) {
    state_->definitions.add_module(state_->modules, module);
    state_->seal_definitions_if_large();
    return state_->modules++;
}

ThreadId Writer::add_thread(const Thread& thread) {
    state_->definitions.add_thread(state_->threads, thread);
    state_->seal_definitions_if_large();
    return state_->threads++;
}

void Writer::end_thread(ThreadId thread, std::int64_t time_ns) {
    state_->definitions.end_thread(thread, time_ns);
    state_->seal_definitions_if_large();
}

StackId Writer::extend_stack(StackId caller, Frame frame) {
    return state_->find_or_define_stack(caller, frame);
}

StackId Writer::truncated_root(base::Truncation reason) {
    if (reason == base::Truncation::none) return empty_stack;
    return state_->find_or_define_stack(empty_stack, {no_module, static_cast<std::uint8_t>(reason)});
}

RegionId Writer::add_region(RegionId parent, std::string_view name) {
    const auto next = static_cast<RegionId>(state_->regions.size() + 1);
    const auto [region, is_new] = state_->regions.try_emplace({parent, std::string(name)}, next);
    if (is_new) state_->definitions.add_region(next, parent, name);
    state_->seal_definitions_if_large();
    return region->second;
}

MetricId Writer::add_metric(const Metric& metric) {
    state_->definitions.add_metric(state_->metrics, metric);
    return state_->metrics++;
}

void Writer::add_metric_value(const MetricValue& value) {
    state_->definitions.add_metric_value(value);
    state_->seal_definitions_if_large();
}

void Writer::add_sample(const Sample& sample, Context context) {
    if (sample.weight == 0) return;
    State& state = *state_;
    Sample kept = sample;
    kept.weight = std::min(sample.weight, limit::weight);
    kept.context = state.contexts.add(context.first(std::min(context.size(), limit::context_fields)));
    if (state.keeps_timeline) {
        state.samples.push_back(kept);
    } else if (kept.metric == sampled_event) {
        state.add_untimed(kept);
    }

    const std::uint32_t index = state.count_keys.add(
        {base::join_halves(sample.thread, sample.stack),
         base::join_halves(sample.region, sample.metric << 8 | static_cast<std::uint8_t>(sample.kind))});
    state.weights.resize(state.count_keys.size());
    state.weights[index] += kept.weight;

    if (++state.samples_in_epoch == most_samples_in_epoch || state.weights.size() == most_counts_in_epoch) {
        state.seal_epoch();
    } else if (state.samples.size() == most_pending_samples || state.contexts.field_count() > most_pending_bytes) {
        state.seal_timeline();
    }
}

void Writer::keep_timeline(bool keep) {
    state_->keeps_timeline = keep;
}

void Writer::add_rate(Rate rate) {
    state_->definitions.add_rate(rate);
}

void Writer::add_note(std::string_view text) {
    state_->definitions.add_note(text);
    state_->seal_definitions_if_large();
}

void Writer::set_delivery_delay(std::int64_t delay_ns) {
    if (std::exchange(state_->delivery_delay_ns, delay_ns) != delay_ns)
        state_->definitions.add_delivery_delay(delay_ns);
}

void Writer::add_extension(std::uint32_t kind, base::Bytes payload) {
    if (payload.size() > limit::chunk_content / 2) throw base::Error("an extension record is larger than 16 MB");
    if (kind != state_->extension_kind) state_->seal_extension();
    state_->extension_kind = kind;
    put_bytes(state_->extension, payload);
    if (state_->extension.size() >= most_pending_bytes) state_->seal_extension();
}

std::vector<std::uint8_t> Writer::flush(std::int64_t now_ns) {
    state_->definitions.add_progress(now_ns);
    if (now_ns - state_->first_untimed_ns.value_or(now_ns) >= longest_untimed_epoch_ns) state_->seal_epoch();
    state_->seal_timeline();
    state_->seal_extension();
    return std::exchange(state_->sealed, {});
}

std::vector<std::uint8_t> Writer::finish(const Ending& ending) {
    state_->seal_epoch();
    state_->seal_extension();
    state_->encoder.encode(ChunkKind::ending, 0, {encode_ending(ending)}, state_->sealed);
    return std::exchange(state_->sealed, {});
}

}  // namespace mpisample::format

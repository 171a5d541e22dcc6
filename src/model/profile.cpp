#include "model/profile.hpp"

#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "model/calls/chosen_calls.hpp"
#include "model/calls/read_counts.hpp"
#include "model/calls/read_turns.hpp"
#include "model/chosen_samples.hpp"
#include "model/count_table.hpp"
#include "model/file_cache.hpp"
#include "model/parallel.hpp"
#include "model/stack_map.hpp"

namespace mpisample::model {
namespace {

/// Tells FileStacks how to number a file's stacks when it is read again. load_profile() has entered all of them in the
/// map, so this only looks them up.
struct FindPlaced {
    const StackMap& map;
    const std::string& path;

    CodeNames::ModuleIndex module(const format::Module& module) const { return map.code.find_module(module); }
    std::uint64_t program(const std::string& name) const { return map.program_number(name); }

    AddressTree::Id node(const AddressTree::Node& node) const {
        if (const auto id = map.tree.find(node)) return *id;
        throw base::Error(path + " is damaged, or was replaced while it was being read.");
    }
};

class MappedRankReader : public RankReader {
public:
    MappedRankReader(const Profile& profile, const Rank& rank)
        : map_(*profile.stack_map),
          rank_(rank),
          selection_(profile.selection),
          copy_(rank.cache_offset ? profile.file_cache->map(*rank.cache_offset, rank) : base::Mapping()),
          samples_(rank, copy_.bytes(), profile.run, selection_),
          stacks_(samples_.reader().contents(), {map_, rank.path}) {}

    const format::Contents& contents() override { return file().contents(); }
    void read_kept_code(const std::function<void(const format::KeptCode&)>& visit) override {
        format::read_kept_code(file(), visit);
    }

    std::vector<Count> counts() override {
        CountTable table;
        samples_.read_counts(rank_.principal_threads, [&](std::span<Count> counts) {
            for (Count& count : counts) table.add(with_named_stack(count));
        });
        return std::move(table).by_stack();
    }

    void read_timeline(const std::function<void(std::span<const TimedCount>)>& visit) override {
        samples_.read_timeline(rank_.principal_threads, [&](std::span<TimedCount> counts) {
            for (Count& count : counts) with_named_stack(count);
            visit(counts);
        });
    }

    RankTrace trace(TraceDetail detail) override { return calls().collect(detail); }
    RankTrace read_calls(const CallVisitor& visit) override { return calls().read(visit); }
    RankTurns turns(std::size_t most) override { return read_turns(file(), rank_, most); }
    RankCounts mpi_counts() override { return read_counts(file(), rank_, selection_, map_.code); }
    MessageFlow message_flow() override { return read_message_flow(file(), rank_); }
    std::vector<Standstill> standstills() override { return read_standstills(file(), rank_); }

    std::vector<format::MetricValue> metric_values(std::string_view name) override {
        const format::Contents& contents = file().contents();
        std::vector<format::MetricValue> values;
        if (rank_.worker) return values;  // They are those of all the file's workers together.
        for (format::MetricValue value : contents.metric_values) {
            value.time_ns += rank_.start_ns;
            if (contents.metrics[value.metric].name == name && selection_.contains(value.time_ns))
                values.push_back(value);
        }
        return values;
    }

    std::optional<std::uint64_t> value_before_range(std::string_view name) override {
        const format::Contents& contents = file().contents();
        std::optional<std::uint64_t> last;
        for (const format::MetricValue& value : contents.metric_values) {
            if (rank_.worker || rank_.start_ns + value.time_ns >= selection_.from_ns) break;
            if (contents.metrics[value.metric].name == name) last = value.value;
        }
        return last;
    }

    std::vector<Count> counter_counts(std::string_view name) override {
        CountTable table;
        samples_.read_counter(name, rank_.principal_threads, [&](std::span<Count> counts) {
            for (Count& count : counts) table.add(with_named_stack(count));
        });
        return std::move(table).by_stack();
    }

    void read_counter_timeline(std::string_view name,
                               const std::function<void(std::span<const TimedCount>)>& visit) override {
        samples_.with_counter(name, [&] { read_timeline(visit); });
    }

private:
    format::Reader& file() { return samples_.reader(); }
    ChosenCalls calls() { return {file(), rank_, selection_, map_.code}; }

    Count& with_named_stack(Count& count) {
        count.stack = map_.named(stacks_(count.thread, count.stack));
        return count;
    }

    const StackMap& map_;
    const Rank& rank_;
    const Selection& selection_;
    base::Mapping copy_;
    ChosenSamples samples_;
    FileStacks<FindPlaced> stacks_;
};

}  // namespace

std::span<const std::string_view> kind_frames(SampleKind kind) {
    static constexpr std::array<std::string_view, 1> system{"[kernel]"}, blocked{"[blocked]"}, lost{"[lost]"},
        starting{"[start-up]"};
    static constexpr std::array<std::string_view, 2> preempted{"[waiting for a CPU]", "[blocked]"};
    switch (kind) {
        case SampleKind::running: return {};
        case SampleKind::system:
        case SampleKind::faulting: return system;
        case SampleKind::blocked: return blocked;
        case SampleKind::preempted: return preempted;
        case SampleKind::lost: return lost;
        case SampleKind::starting: return starting;
    }
    return {};
}

runtimes::LibraryKind Frame::library() const {
    if (kernel) return runtimes::LibraryKind::system;
    return in_openmp_runtime ? runtimes::LibraryKind::openmp : runtimes::library_kind(base::base_name(module));
}

std::vector<FrameId> StackTree::frames_of(StackId stack) const {
    std::vector<FrameId> ids;
    for (; stack != root_stack; stack = stacks[stack].caller) ids.push_back(stacks[stack].frame);
    std::reverse(ids.begin(), ids.end());
    return ids;
}

double Profile::amount(std::uint64_t weight) const {
    const double per_weight = static_cast<double>(run.header.period) * (run.header.event_is_time ? 1e-9 : 1);
    return static_cast<double>(weight) * per_weight;
}

std::optional<std::size_t> Profile::index_of_rank(std::int64_t rank) const {
    const auto found =
        std::ranges::lower_bound(ranks, rank, {}, [](const Rank& one) { return std::int64_t{one.rank}; });
    if (found == ranks.end() || found->rank != rank) return std::nullopt;
    return found - ranks.begin();
}

std::optional<std::size_t> Profile::first_failure() const {
    std::optional<std::size_t> first;
    for (std::size_t index = 0; index < ranks.size(); ++index) {
        if (ranks[index].has_failed() && (!first || ranks[index].end_ns < ranks[*first].end_ns)) first = index;
    }
    return first;
}

double Profile::elapsed_s() const {
    std::int64_t longest_ns = 0;
    for (const Rank& rank : ranks) longest_ns = std::max(longest_ns, rank.elapsed_ns);
    return static_cast<double>(longest_ns) * 1e-9;
}

bool Profile::spans_hosts() const {
    return std::ranges::any_of(ranks, [&](const Rank& rank) { return rank.host != ranks.front().host; });
}

std::unique_ptr<RankReader> Profile::open_rank(std::size_t index) const {
    return std::make_unique<MappedRankReader>(*this, ranks[index]);
}

void Profile::for_each_rank(std::string_view label,
                            const std::function<void(std::size_t, RankReader&, unsigned)>& visit) const {
    for_each_index(ranks.size(), selection.jobs, label,
                   [&](std::size_t index, unsigned worker) { visit(index, *open_rank(index), worker); });
}

TimeSpan time_span(const Profile& profile) {
    if (profile.ranks.empty()) return {};
    const auto first = std::ranges::min_element(profile.ranks, {}, &Rank::start_ns)->start_ns;
    const auto last = std::ranges::max_element(profile.ranks, {}, &Rank::end_ns)->end_ns;
    const auto from = std::min(std::max(first, profile.selection.from_ns), last);
    return {from, std::max(from + 1, std::min(last, profile.selection.to_ns))};
}

}  // namespace mpisample::model

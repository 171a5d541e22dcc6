#include "model/profile.hpp"

#include <array>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "model/chosen_samples.hpp"
#include "model/count_table.hpp"
#include "model/parallel.hpp"
#include "model/stack_map.hpp"

namespace mpisample::analysis {
namespace {

/// The first reading placed every stack that this one can meet.
struct FindPlaced {
    const AddressTree& tree;
    const std::string& path;

    AddressTree::Id operator()(const AddressTree::Node& node) const {
        if (const auto id = tree.find(node)) return *id;
        throw base::Error(path + " is damaged, or was replaced while it was being read.");
    }
};

class MappedRankReader : public RankReader {
public:
    MappedRankReader(const Profile& profile, const Rank& rank)
        : map_(*profile.stack_map),
          principal_pid_(rank.principal_pid),
          samples_(rank, profile.run, profile.selection),
          stacks_(samples_.reader().contents(), map_, {map_.tree, rank.path}) {}

    format::Reader& file() override { return samples_.reader(); }

    std::vector<Count> counts() override {
        CountTable table;
        samples_.read_counts(principal_pid_, [&](std::span<Count> counts) {
            for (Count& count : counts) table.add(with_named_stack(count));
        });
        return std::move(table).by_stack();
    }

    void read_timeline(const std::function<void(std::span<const TimedCount>)>& visit) override {
        samples_.read_timeline(principal_pid_, [&](std::span<TimedCount> counts) {
            for (Count& count : counts) with_named_stack(count);
            visit(counts);
        });
    }

private:
    Count& with_named_stack(Count& count) {
        count.stack = map_.named(stacks_(count.thread, count.stack));
        return count;
    }

    const StackMap& map_;
    std::uint32_t principal_pid_;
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
        case SampleKind::system: return system;
        case SampleKind::blocked: return blocked;
        case SampleKind::preempted: return preempted;
        case SampleKind::lost: return lost;
        case SampleKind::starting: return starting;
    }
    return {};
}

std::vector<FrameId> Profile::frames_of(StackId stack) const {
    std::vector<FrameId> ids;
    for (; stack != root_stack; stack = stacks[stack].caller) ids.push_back(stacks[stack].frame);
    std::reverse(ids.begin(), ids.end());
    return ids;
}

double Profile::seconds(std::uint64_t weight) const {
    if (!run.header.event_is_time) return 0;
    return static_cast<double>(weight) * static_cast<double>(run.header.period) / base::ns_per_second;
}

std::unique_ptr<RankReader> Profile::open_rank(std::size_t index) const {
    return std::make_unique<MappedRankReader>(*this, ranks[index]);
}

void Profile::for_each_rank(std::string_view label,
                            const std::function<void(std::size_t, RankReader&, unsigned)>& visit) const {
    for_each_index(ranks.size(), selection.jobs, label,
                   [&](std::size_t index, unsigned worker) { visit(index, *open_rank(index), worker); });
}

}  // namespace mpisample::analysis

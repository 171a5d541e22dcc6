#include "record/sampling/sleeping_teams.hpp"

#include <algorithm>

#include "channel/openmp.hpp"

#include "record/sampling/pid_namespaces.hpp"

namespace mpisample::record {
namespace {

using channel::openmp::Region;
using channel::openmp::Teams;
using channel::openmp::Ticket;

/// The `Process` of channel::openmp::join_to_openers, for a process that is read from outside.
struct OtherTeams {
    /// Zeros if it cannot be read.
    template <typename Value>
    Value read(std::uint64_t offset) const {
        Value value{};
        const std::span bytes(reinterpret_cast<std::uint8_t*>(&value), sizeof value);
        return read_memory(task.tid, teams + offset, bytes) == bytes.size() ? value : Value{};
    }

    template <typename Value>
    Value read_region(std::uint32_t index, std::size_t offset) const {
        return read<Value>(offsetof(Teams, regions) + index * sizeof(Region) + offset);
    }

    base::PackedFrame function_of(std::uint32_t index) const {
        const auto address = read_region<std::uint64_t>(index, offsetof(Region, function));
        unwind::Code code{ModuleCatalog::anonymous, 0, nullptr};
        task.process->space.find_present(address, code);
        return {code.module, address - code.bias};
    }

    std::optional<Ticket> walk_opener(Ticket ticket, channel::openmp::GrowingStack& stack) const {
        const std::uint32_t index = channel::openmp::index_in(ticket);
        const auto is_open = [&] {
            return read_region<std::uint32_t>(index, offsetof(Region, serial)) == channel::openmp::serial_in(ticket);
        };
        if (!is_open()) return std::nullopt;
        const auto outer = read_region<Ticket>(index, offsetof(Region, outer));
        const auto [sp, pc] = read_region<decltype(Region::place)>(index, offsetof(Region, place));
        const pid_t tid = outer_ids(shared, shared.slots[index / channel::openmp::max_levels]).tid;
        const auto opener = walker.walk_sleeping(task.process->space, tid, {sp, pc}, is_open);
        if (!opener) return std::nullopt;
        stack.depth = static_cast<std::uint32_t>(std::min(opener->frames.size(), stack.room.size()));
        stack.truncation = stack.depth < opener->frames.size() ? base::Truncation::too_deep : opener->truncation;
        std::copy_n(opener->frames.rbegin(), stack.depth, stack.room.begin());
        return outer;
    }

    const channel::Channel& shared;
    Task& task;
    OutsideWalker& walker;
    std::uint64_t teams;
};

}  // namespace

Stack SleepingTeams::join(Task& task, Stack stack, OutsideWalker& walker) {
    if (task.slot == nullptr || task.slot->openmp_teams == 0) return stack;
    OtherTeams process{shared_, task, walker, task.slot->openmp_teams};
    const Ticket joined = task.slot->openmp_ticket;
    auto marks = process.read<channel::openmp::Marks>(offsetof(Teams, marks));
    if (marks.stubs_end.address() == 0) return stack;
    for (base::PackedFrame* mark : {&marks.fork_stub, &marks.body_stub, &marks.wait_stubs, &marks.stubs_end,
                                    &marks.region, &marks.body, &marks.wait, &marks.idle}) {
        *mark = modules_.in_catalog(*mark, task.process->pid);
    }
    frames_.resize(base::max_stack_depth);
    std::ranges::reverse_copy(stack.frames, frames_.begin());
    channel::openmp::GrowingStack grown{frames_, static_cast<std::uint32_t>(stack.frames.size()), stack.truncation};
    const auto slot = static_cast<std::uint32_t>(task.slot - shared_.slots.data());
    channel::openmp::join_to_openers(process, marks, slot, joined, grown);
    const std::span frames = grown.room.first(grown.depth);
    std::ranges::reverse(frames);
    task.watch.is_in_team = joined != 0 && !frames.empty() && frames.front() != marks.idle;
    return {frames, grown.truncation};
}

}  // namespace mpisample::record

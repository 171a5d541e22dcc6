#pragma once

// Runs in the signal handler, and joins a worker's stack to that of the thread that opened its OpenMP region.

#include "agent/process/process.hpp"
#include "agent/stacks/code_map.hpp"
#include "agent/stacks/openmp_regions.hpp"

namespace mpisample::agent::openmp {

/// Calls `read` if the region is open with this serial number. Meanwhile the opener cannot return from the region.
template <class Read>
void while_open(Region& region, std::uint32_t serial, Read read) {
    if (region.serial != serial) return;
    ++region.readers;
    if (region.serial == serial) read();
    --region.readers;
}

/// The `Process` of channel::openmp::join_to_openers, for the agent's own process.
template <class WalkFrom>
struct OwnTeams {
    base::PackedFrame function_of(std::uint32_t index) const {
        Region& region = teams.regions[index];
        const std::uint64_t address = region.function;
        unwind::Code found{channel::anonymous_module, 0, nullptr};
        // Once the region has ended, its library may be closed at any moment.
        while_open(region, region.serial | 1, [&] { code.find(address, found); });
        return {found.module, address - found.bias};
    }

    std::optional<Ticket> walk_opener(Ticket ticket, channel::openmp::GrowingStack& stack) const {
        Region& region = teams.regions[channel::openmp::index_in(ticket)];
        std::optional<Ticket> outer;
        while_open(region, channel::openmp::serial_in(ticket), [&] {
            const unwind::Walk walk =
                walk_from(arch::registers_from_sp_pc(region.place[0], region.place[1]), stack.room);
            stack.depth = walk.depth;
            stack.truncation = walk.truncation;
            outer = region.outer;
        });
        return outer;
    }

    channel::openmp::Teams& teams;
    CodeMap& code;
    WalkFrom walk_from;
};

/// Extends `frames`, the result of `walk`, and updates `walk` to match. `walk_from(registers, frames)` must unwind
/// another thread's stack.
template <class WalkFrom>
void join_to_team(const channel::Slot& slot, CodeMap& code, std::span<base::PackedFrame> frames, unwind::Walk& walk,
                  WalkFrom walk_from) {
    channel::openmp::Teams* const teams = teams_of_process();
    if (teams == nullptr) return;
    OwnTeams<WalkFrom> process{*teams, code, walk_from};
    channel::openmp::GrowingStack stack{frames, walk.depth, walk.truncation};
    const auto number = static_cast<std::uint32_t>(&slot - this_process.channel->slots.data());
    channel::openmp::join_to_openers(process, teams->marks, number, slot.openmp_ticket, stack);
    walk.depth = stack.depth;
    walk.truncation = stack.truncation;
}

}  // namespace mpisample::agent::openmp

#include "agent/stacks/openmp_regions.hpp"

#include <sys/syscall.h>

#include <cerrno>
#include <ctime>

#include "agent/process/own_memory.hpp"
#include "agent/process/process.hpp"
#include "agent/process/services.hpp"
#include "arch/system_call.hpp"
#include "runtimes/openmp.hpp"

namespace mpisample::agent::openmp {
namespace {

using channel::openmp::max_levels;
using channel::openmp::Teams;

constinit std::atomic<Teams*> process_teams = nullptr;
constinit thread_local std::uint32_t open_levels = 0;
constinit thread_local std::uint64_t openings = 0;

[[gnu::noinline]] Teams* make_teams() {
    const int saved_errno = errno;
    auto* const teams = static_cast<Teams*>(map_private(sizeof(Teams)));
    if (teams != nullptr) {
        namespace names = runtimes::openmp;
        const auto stub = [](auto* function) { return locate(reinterpret_cast<std::uintptr_t>(function)); };
        const auto label = [](std::string_view name) { return label_frame(base::ModuleKind::state, name, "", 0); };
        teams->marks = {stub(mpisample_openmp_fork),      stub(mpisample_openmp_body), stub(mpisample_openmp_waits),
                        stub(mpisample_openmp_stubs_end), label(names::region_label),  label(names::body_label),
                        label(names::wait_label),         label(names::idle_label)};
    }
    errno = saved_errno;
    return keep_first(process_teams, teams);
}

std::uint32_t slot_number(const channel::Slot* slot) {
    return static_cast<std::uint32_t>(slot - this_process.channel->slots.data());
}

template <typename Value>
void set_if_changed(Value& place, Value value) {
    if (place != value) place = value;
}

void describe_call(Region& region, std::uint64_t function, std::span<const std::uint64_t> arguments) {
    const bool fit = arguments.size() <= region.first_arguments.size();
    set_if_changed(region.function, function);
    set_if_changed<std::uint64_t>(region.argument_count, arguments.size());
    set_if_changed<const std::uint64_t*>(region.arguments, fit ? region.first_arguments.data() : arguments.data());
    for (std::size_t i = 0; fit && i < arguments.size(); ++i) set_if_changed(region.first_arguments[i], arguments[i]);
}

/// A worker's signal handler may still be unwinding this thread's stack, so the thread must not return or unload a
/// library yet. That takes microseconds. The wait is bounded, since in the child of a fork the reader no longer exists.
[[gnu::noinline]] void await_readers(Region& region) {
    constexpr int spins = 50'000, sleep_count = 20'000;
    constexpr timespec sleep_time{0, 50'000};
    for (int turn = 0; region.readers > 0; ++turn) {
        if (turn > spins) system_call(SYS_nanosleep, &sleep_time, nullptr);
        if (turn > spins + sleep_count) region.readers = 0;
    }
}

}  // namespace

bool can_open_region() {
    if (open_levels == max_levels || (own_slot == nullptr && thread_slot() == nullptr)) return false;
    const Teams* teams = process_teams.load(std::memory_order_acquire);
    if (teams == nullptr) teams = make_teams();
    return teams != nullptr && this_process.channel != nullptr;
}

std::uint64_t run_region(std::uint64_t function, std::span<const std::uint64_t> arguments, const Fork& fork,
                         Ticket& ticket) {
    Teams* const teams = process_teams.load(std::memory_order_relaxed);
    own_slot->openmp_teams.store(reinterpret_cast<std::uintptr_t>(teams), std::memory_order_relaxed);
    const std::uint32_t level = open_levels++;
    ++openings;
    const std::uint32_t index = slot_number(own_slot) * max_levels + level;
    Region& region = teams->regions[index];
    describe_call(region, function, arguments);
    region.outer = own_slot->openmp_ticket.load(std::memory_order_relaxed);
    const std::uint32_t serial = (region.serial.load(std::memory_order_relaxed) + 1) | 1;
    region.serial.store(serial, std::memory_order_release);
    ticket = channel::openmp::ticket_of(serial, index);

    const std::uint64_t result = mpisample_openmp_fork(fork.arguments[0], fork.arguments[1], fork.function,
                                                       &fork.arguments[2], region.place.data());
    region.serial = serial + 1;
    if (region.readers > 0) await_readers(region);
    open_levels = level;
    return result;
}

const Region& join_region(Ticket ticket) {
    Teams* const teams = process_teams.load(std::memory_order_relaxed);
    const std::uint32_t index = channel::openmp::index_in(ticket);
    if (channel::Slot* slot = own_slot; slot != nullptr && slot_number(slot) != index / max_levels) {
        slot->openmp_teams.store(reinterpret_cast<std::uintptr_t>(teams), std::memory_order_relaxed);
        slot->openmp_ticket.store(ticket, std::memory_order_relaxed);
    }
    return teams->regions[index];
}

std::uint64_t regions_opened() {
    return openings;
}

Teams* teams_of_process() {
    return process_teams.load(std::memory_order_acquire);
}

}  // namespace mpisample::agent::openmp

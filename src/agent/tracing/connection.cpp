#include "agent/tracing/connection.hpp"

#include <linux/mman.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "agent/process/own_memory.hpp"
#include "agent/process/process.hpp"
#include "agent/process/services.hpp"
#include "agent/tracing/machine.hpp"
#include "agent/tracing/traced_thread.hpp"
#include "arch/system_call.hpp"

namespace mpisample::agent::tracing {
namespace {

using channel::shared::Control;
using channel::shared::ThreadCalls;

constinit std::atomic<Control*> mapped_control = nullptr;
constinit std::atomic<std::atomic<std::uint32_t>*> mapped_mark = nullptr;
constinit std::atomic<channel::shared::Counters*> mapped_counters = nullptr;
constinit std::atomic<bool> control_is_unreachable = false;

// A thread may make traced calls until its last instruction, so it can never unmap its ThreadCalls. The mapping is kept
// for the slot's next owner.
constinit ThreadCalls* mapped_calls[channel::max_slots] = {};

bool map_process_mark() {
    auto* mark = static_cast<std::atomic<std::uint32_t>*>(map_private(sizeof(std::uint32_t)));
    if (mark == nullptr) return false;
    system_call(SYS_madvise, mark, sizeof *mark, MADV_WIPEONFORK);
    *mark = static_cast<std::uint32_t>(this_process.pid);
    keep_first(mapped_mark, mark);
    return true;
}

[[gnu::noinline]] Control* map_control() {
    if (control_is_unreachable || AgentWork::is_under_way()) return nullptr;
    const AgentWork work;
    if (!connect()) return nullptr;
    if (map_process_mark())
        keep_first(mapped_control, map_part(channel::control_part(this_process.channel->slot_count)));
    control_is_unreachable = mapped_control == nullptr;
    return mapped_control;
}

}  // namespace

Control* control() {
    Control* known = mapped_control.load(std::memory_order_acquire);
    return known != nullptr ? known : map_control();
}

std::atomic<std::uint32_t>* process_mark() {
    return mapped_mark;
}

channel::shared::Counters* counters() {
    // Under a seccomp filter, mapping them could kill the process.
    const bool is_confined = (pause_reasons & static_cast<std::uint8_t>(PauseReason::seccomp)) != 0;
    if (mapped_counters != nullptr || is_confined || control() == nullptr) return mapped_counters;
    const AgentWork work;
    return keep_first(mapped_counters, map_part(channel::counters_part(this_process.channel->slot_count)));
}

ThreadCalls* calls_of(channel::Slot& slot) {
    const channel::Channel& shared = *this_process.channel;
    const auto number = static_cast<std::uint32_t>(&slot - shared.slots.data());
    ThreadCalls*& calls = mapped_calls[number];
    if (calls == nullptr) calls = static_cast<ThreadCalls*>(map_part(channel::calls_part(shared.slot_count, number)));
    slot.has_calls = calls != nullptr;
    return calls;
}

}  // namespace mpisample::agent::tracing

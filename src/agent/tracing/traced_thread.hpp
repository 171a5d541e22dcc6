#pragma once

// The tracer's per-thread state. It is in a header so that it can be inlined: every MPI call reads it.

#include <atomic>
#include <cstdint>

#include "agent/tracing/call_tree.hpp"
#include "agent/tracing/tracing.hpp"
#include "channel/context.hpp"
#include "channel/ticks.hpp"

namespace mpisample::agent::tracing {

inline constinit const std::atomic<std::uint32_t> no_process_mark = 0;

struct TracedThread {
    /// `tree` is usable only while *process_mark == expected_mark, which a fork makes false. See process_mark().
    const std::atomic<std::uint32_t>* process_mark = &no_process_mark;
    std::uint32_t expected_mark = 1;

    bool has_no_slot = false;
    bool ticks_are_cycles = false;
    /// While the tree is being changed, the stack frame that is changing it. Otherwise null.
    const void* volatile update = nullptr;
    const shared::Control* control = nullptr;
    channel::ThreadContext* context = nullptr;
    CallTree tree;

    bool is_attached() const { return process_mark->load(std::memory_order_relaxed) == expected_mark; }
    std::uint64_t now() const { return channel::read_ticks(ticks_are_cycles); }
};

[[gnu::tls_model("initial-exec")]] inline constinit thread_local TracedThread traced_thread;

/// Bits of PauseReason.
inline constinit std::atomic<std::uint8_t> pause_reasons = 0;

/// Gives the thread a tree. False if it cannot have one, or nothing is being recorded.
bool attach_thread(TracedThread& thread);

/// Whether an MPI call that begins now is counted. MPI_Pcontrol pauses only tracing.
inline bool counts_mpi_calls(TracedThread& thread) {
    constexpr auto pcontrol = static_cast<std::uint8_t>(PauseReason::mpi_pcontrol);
    return (thread.is_attached() || attach_thread(thread)) && thread.update == nullptr &&
           (pause_reasons.load(std::memory_order_relaxed) & ~pcontrol) == 0 &&
           thread.control->phase.get() == shared::Phase::recording;
}

}  // namespace mpisample::agent::tracing

#pragma once

// The memory that the wrapper shares with the agents in all processes of its rank. It starts out as zeros, and only
// the pages in use are ever touched. The program can overwrite any of it, so the wrapper checks what it reads.

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <span>

#include "arch/cpu.hpp"
#include "base/stack.hpp"
#include "channel/containers.hpp"
#include "channel/context.hpp"
#include "channel/receipts.hpp"
#include "channel/report.hpp"

namespace mpisample::channel {

/// Change it with the layout: an agent of another release must not connect.
constexpr std::uint64_t magic = 0x376c6e6863'73706d;

constexpr std::uint32_t max_modules = 2048;
constexpr std::uint32_t max_slots = 1024;
constexpr std::size_t queue_words = 16384;
constexpr std::size_t module_bytes = 640 << 10;

/// The module number of code outside any file.
constexpr std::uint32_t anonymous_module = max_modules;

/// Its default action is to do nothing, so one that outlives the agent's handler, as across exec, is harmless. It
/// does not queue, so it cannot overflow into SIGIO. Hardly any program uses it, and those that do still can.
constexpr int sampling_signal = SIGURG;

struct Settings {
    std::int64_t period_ns;  ///< 0 if the event is not time.
    std::int64_t tick_ns;    ///< Between the kernel's ticks, at which alone a CPU timer can run out.
    std::int64_t begin_ns;   ///< No stack is wanted before this time.
    bool use_perf;
    /// A CPU timer's signal waits until the thread returns to user code. In older kernels it can interrupt a system
    /// call, so timers may run on user time only.
    bool timers_defer;
};

/// A loaded file, followed by its path. Agents that find the same one agree on its number.
struct ModuleEntry {
    std::uint64_t fingerprint;
    std::uint64_t bias;
    std::uint16_t path_size;
    bool is_vdso;
    std::uint8_t build_id_size;
    std::array<std::uint8_t, 64> build_id;
};

/// A thread that has `ended` is no longer sampled, but may still make traced calls.
enum class SlotState : std::uint32_t { free, claimed, live, ended };

/// The wrapper holds each thread's perf event, so that the program never sees a descriptor or a locked page.
enum class EventWish : std::uint8_t { none, if_it_lives, now };
enum class EventState : std::uint32_t { none, opening, open, refused };

/// One thread, from its first sight by an agent until it is gone or has made an exec. Its queue and its traced calls
/// lie in the parts that have the slot's number.
struct alignas(64) Slot {
    std::atomic<SlotState> state;
    std::int32_t pid, tid;  ///< In its own pid namespace. The wrapper uses outer_ids().
    std::uint64_t pid_namespace;
    mutable ThreadIds outer;  ///< What outer_ids() has found, or zeros.
    std::uint32_t program;    ///< The executable's module.
    std::atomic<std::uint32_t> region;
    std::int64_t start_ns, start_cpu_ns, start_user_ns;
    std::uint64_t start_sleeps;
    base::PackedFrame linker_entry;  ///< Under which the thread has run so far; or at address 0.
    std::atomic<EventState> event;   ///< The wrapper's answer to `wish`, and a futex.
    std::atomic<EventWish> wish;
    std::atomic<int> timer;  ///< The id of its CPU timer plus one, or 0.
    std::atomic<bool> paused;
    std::atomic<bool> in_exec;
    std::atomic<bool> is_given_up;   ///< The agent has withdrawn from its process, so the ring has to take over.
    std::atomic<bool> has_reported;  ///< Until then its queue is untouched.
    std::atomic<bool> has_calls;
    std::atomic<bool> is_patching;            ///< The thread sleeps for the tracer, so that time is not the program's.
    std::atomic<std::int64_t> depth_cost_ns;  ///< What the wrapper has spent on its deep stacks, until it takes note.
    Report last_report;  ///< Of the thread's end. A thread that ends before its first sample then needs no queue.
    mutable ThreadContext context;
    std::atomic<std::uint64_t> openmp_teams;   ///< The address of its process's openmp::Teams, once it is in one.
    std::atomic<std::uint64_t> openmp_ticket;  ///< The latest region that it has joined as a worker.
};

/// A process maps only those of its own threads.
struct alignas(arch::largest_page_size) QueueMemory {
    alignas(64) std::atomic<std::uint64_t> written;  ///< Words, ever.
    alignas(64) std::atomic<std::uint64_t> read;
    alignas(64) std::array<std::uint64_t, queue_words> words;
};

struct alignas(arch::largest_page_size) Channel {
    std::uint64_t magic;
    std::uint64_t token;  ///< The file's inode. Also in the environment, since a pid and a descriptor can be reused.
    Settings settings;
    std::uint64_t file_size;
    std::uint32_t slot_count;
    std::atomic<bool> closed;
    std::atomic<bool> has_confined_process;  ///< The agent has withdrawn from one, because of its seccomp filter.
    std::atomic<std::int64_t> interval_ns;   ///< The CPU time that one sample stands for at present.
    std::atomic<std::uint32_t> requests;     ///< A futex, on which the wrapper sleeps between its rounds.
    std::atomic<std::uint32_t> slots_touched;
    Receipts receipts;
    Surroundings surroundings;
    std::array<Slot, max_slots> slots;

    std::atomic<std::uint32_t> module_bytes_used;
    std::array<std::atomic<std::uint64_t>, max_modules> module_keys;
    std::array<std::atomic<std::uint32_t>, max_modules> module_places;  ///< In `modules`, plus one; 0 until written.
    alignas(ModuleEntry) std::array<char, module_bytes> modules;

    /// Those that a thread has ever claimed. To read the others would give them memory.
    std::span<Slot> touched_slots() { return {slots.data(), touched_count()}; }
    std::span<const Slot> touched_slots() const { return {slots.data(), touched_count()}; }
    std::uint32_t touched_count() const { return std::min(slots_touched.load(), max_slots); }
};

}  // namespace mpisample::channel

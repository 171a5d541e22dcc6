#pragma once

// The "channel": the memory that the wrapper shares with the agents in all processes of its rank. It starts out
// zero-filled, and only the pages in use are ever touched. A buggy program can overwrite any of it, so the wrapper
// validates what it reads.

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

/// Change this whenever the layout changes, so that an agent of another release refuses to connect.
constexpr std::uint64_t magic = 0x376c6e6863'73706d;

constexpr std::uint32_t max_modules = 2048;
constexpr std::uint32_t max_slots = 1024;
constexpr std::size_t queue_words = 16384;
constexpr std::size_t module_bytes = 640 << 10;

/// The module number of code outside any file.
constexpr std::uint32_t anonymous_module = max_modules;

/// SIGURG is ignored by default, so a sample that arrives when the agent's handler is gone, as after an exec, is
/// harmless. Unlike a real-time signal it does not queue, so it cannot overflow into SIGIO. Hardly any program uses it,
/// and the agent forwards it to those that do.
constexpr int sampling_signal = SIGURG;

struct Settings {
    std::int64_t period_ns;  ///< 0 if the event is not time.
    std::int64_t tick_ns;    ///< The period of the kernel's timer tick. A CPU timer can expire only at a tick.
    std::int64_t begin_ns;   ///< The end of --delay. Samples before this time need no stack.
    bool use_perf;
    /// Whether the kernel delays a CPU timer's signal until the thread returns to user mode
    /// (CONFIG_POSIX_CPU_TIMERS_TASK_WORK). If not, the signal could interrupt a system call, so the timers must count
    /// user time only.
    bool timers_defer;
};

/// Describes a loaded ELF file, whose path follows it. All agents that load the same file give it the same number.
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

/// A thread's request for a perf event. The wrapper opens and holds the event, so that the program never sees a
/// descriptor or a locked page. `if_long_lived` asks for one only if the thread lives for two timer intervals.
enum class EventRequest : std::uint8_t { none, if_long_lived, now };
enum class EventState : std::uint32_t { none, opening, open, refused };

/// The shared state of one thread, from when an agent first sees it until it is gone or has called exec. The slot's
/// index also selects the thread's sample queue and its ThreadCalls (see parts.hpp).
struct alignas(64) Slot {
    std::atomic<SlotState> state;
    std::int32_t pid, tid;  ///< In its own pid namespace. The wrapper uses outer_ids().
    std::uint64_t pid_namespace;
    mutable ThreadIds outer;  ///< A cache for outer_ids(). Zeros until it is filled.
    std::uint32_t program;    ///< The executable's module.
    std::atomic<std::uint32_t> region;
    std::int64_t start_ns, start_cpu_ns, start_user_ns;
    std::uint64_t start_sleeps;
    /// The dynamic linker's entry, which is charged the start-up time. Address 0 if none.
    base::PackedFrame linker_entry;
    std::atomic<EventState> event;  ///< The wrapper's answer to `event_request`. The thread waits on it as a futex.
    std::atomic<EventRequest> event_request;
    std::atomic<int> timer;  ///< The id of the thread's CPU timer + 1, or 0 if it has none.
    std::atomic<bool> paused;
    std::atomic<bool> in_exec;
    std::atomic<bool> is_given_up;   ///< The agent has shut down in this process, so the ring engine must take over.
    std::atomic<bool> has_reported;  ///< Until this is set, the thread's queue is untouched.
    std::atomic<bool> has_calls;
    std::atomic<bool> is_patching;            ///< The thread waits for a patch plan, so the time is not the program's.
    std::atomic<std::int64_t> depth_cost_ns;  ///< The wrapper's work on deep stacks, not yet charged to the thread.
    /// Written when the thread ends. So a thread that ends before its first sample needs no queue.
    Report last_report;
    mutable ThreadContext context;
    std::atomic<std::uint64_t> openmp_teams;   ///< The address of the process's openmp::Teams, or 0 before any region.
    std::atomic<std::uint64_t> openmp_ticket;  ///< The last OpenMP region that the thread joined as a worker.
};

/// The ring buffer behind a Queue. A process maps only those of its own threads.
struct alignas(arch::largest_page_size) QueueMemory {
    alignas(64) std::atomic<std::uint64_t> written;  ///< Like `read`, a count of words that never wraps.
    alignas(64) std::atomic<std::uint64_t> read;
    alignas(64) std::array<std::uint64_t, queue_words> words;
};

struct alignas(arch::largest_page_size) Channel {
    std::uint64_t magic;
    std::uint64_t token;  ///< The file's inode. The agent checks it, since /proc/PID/fd/N may have been reused.
    Settings settings;
    std::uint64_t file_size;
    std::uint32_t slot_count;
    std::atomic<bool> closed;
    std::atomic<bool> has_confined_process;  ///< The agent has shut down in a process because of a seccomp filter.
    std::atomic<std::int64_t> interval_ns;   ///< The CPU time that one sample stands for at present.
    std::atomic<std::uint32_t> requests;     ///< A futex on which the wrapper sleeps, so that agents can wake it.
    std::atomic<std::uint32_t> slots_touched;
    Receipts receipts;
    Surroundings surroundings;
    std::array<Slot, max_slots> slots;

    std::atomic<std::uint32_t> module_bytes_used;
    std::array<std::atomic<std::uint64_t>, max_modules> module_keys;
    /// Offset in `modules` + 1, or 0 until written.
    std::array<std::atomic<std::uint32_t>, max_modules> module_places;
    alignas(ModuleEntry) std::array<char, module_bytes> modules;

    /// The slots that have ever been claimed. Merely reading the others would allocate their pages.
    std::span<Slot> touched_slots() { return {slots.data(), touched_count()}; }
    std::span<const Slot> touched_slots() const { return {slots.data(), touched_count()}; }
    std::uint32_t touched_count() const { return std::min(slots_touched.load(), max_slots); }
};

}  // namespace mpisample::channel

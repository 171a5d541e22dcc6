#pragma once

// The memory that the wrapper shares with the agents in all processes of its rank. It starts out as zeros, and only
// the pages in use are ever touched. The program can overwrite any of it, so the wrapper checks what it reads.

#include <linux/perf_event.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "mpisample/channel/receipts.hpp"

namespace mpisample::channel {

/// Change it with the layout: an agent of another release must not connect.
constexpr std::uint64_t magic = 0x326c6e6863'73706d;

constexpr std::uint32_t max_modules = 2048;
constexpr std::uint32_t max_slots = 1024;
constexpr std::size_t queue_words = 16384;

/// The module number of code outside any file.
constexpr std::uint32_t anonymous_module = max_modules;

struct Settings {
    perf_event_attr event;
    std::int64_t period_ns;  ///< 0 if the event is not time.
    std::int64_t begin_ns;   ///< No stack is wanted before this time.
    bool use_perf;
    /// Since Linux 5.9 a CPU timer's signal waits until the thread returns to user code. Before, it could interrupt
    /// a system call, so timers may run on user time only.
    bool timers_defer;
};

/// A loaded file. Agents that find the same one agree on its number.
struct ModuleEntry {
    std::atomic<bool> ready;
    bool is_vdso;
    std::uint8_t build_id_size;
    std::array<std::uint8_t, 64> build_id;
    std::uint64_t fingerprint;
    std::uint64_t bias;
    std::array<char, 4008> path;
};

enum class SlotState : std::uint32_t { free, claimed, live, ended };

/// One thread, from its first sight by an agent to its end or its exec.
struct Slot {
    std::atomic<SlotState> state;
    std::uint32_t serial;
    std::int32_t pid, tid;
    std::uint32_t program;  ///< The executable's module.
    bool uses_timer;        ///< It has no perf event, and is sampled at the kernel's ticks.
    std::int64_t start_ns, start_cpu_ns, start_user_ns;
    std::atomic<std::uint32_t> region;
    std::atomic<bool> paused;
    alignas(64) std::atomic<std::uint64_t> written;  ///< Words, ever.
    alignas(64) std::atomic<std::uint64_t> read;
};

using QueueWords = std::array<std::uint64_t, queue_words>;

struct Channel {
    std::uint64_t magic;
    std::uint64_t token;  ///< Also in the program's environment, since a pid and a descriptor can be reused.
    Settings settings;
    std::uint32_t slot_count;
    std::atomic<bool> closed;
    std::atomic<std::uint32_t> last_serial;
    std::atomic<std::uint32_t> slots_touched;
    std::atomic<int> perf_error;  ///< The errno that made a thread fall back to a timer.
    std::array<std::atomic<std::uint64_t>, max_modules> module_keys;
    Receipts receipts;
    std::array<Slot, max_slots> slots;
    alignas(4096) std::array<ModuleEntry, max_modules> modules;

    /// The slots' queues follow.
    QueueWords& queue(std::size_t slot) { return reinterpret_cast<QueueWords*>(this + 1)[slot]; }
    static constexpr std::size_t size_for(std::size_t slots) { return sizeof(Channel) + slots * sizeof(QueueWords); }
};

}  // namespace mpisample::channel

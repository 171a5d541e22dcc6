#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "record/sampling/address_space.hpp"
#include "record/sampling/ledger.hpp"
#include "record/sampling/perf_map.hpp"
#include "record/sampling/proc.hpp"

namespace mpisample::record {

struct Process {
    Process(pid_t id, ModuleCatalog& catalog) : pid(id), space(id, catalog) {}

    pid_t pid;
    AddressSpace space;
    PerfMap perf_map{pid};
    std::uint32_t threads_numbered = 0;
    std::int64_t hold_files_at_ns = 0;
    bool has_shown_command = false;      ///< The ContainerWatch has read it since the last exec.
    bool has_shown_environment = false;  ///< The same for the WorkerWatch.
};

/// A thread's latest stack, with the file's stack id for each of its prefixes. The next stack usually shares most of
/// them.
struct StackMemo {
    base::Truncation truncation = base::Truncation::none;
    std::vector<std::pair<base::PackedFrame, format::StackId>> path;
};

/// One kernel thread, across all its execs and whichever engine samples it.
struct Task {
    Task(std::shared_ptr<Process> owner, pid_t id, std::int64_t start)
        : process(std::move(owner)), tid(id), start_ns(start), alive_at_ns(start), probe(process->pid, id) {}

    bool is_main() const { return tid == process->pid; }

    void seen(std::int64_t time_ns, std::int64_t cpu_clock_ns) {
        alive_at_ns = std::max(alive_at_ns, time_ns);
        cpu_ns = std::max(cpu_ns, cpu_clock_ns);
    }

    std::shared_ptr<Process> process;
    pid_t tid;
    std::uint32_t number = 0;
    std::string program;
    std::optional<format::ThreadId> thread;  ///< Its id in the file, once one has been needed.
    std::int64_t start_ns, alive_at_ns;
    std::int64_t cpu_ns = 0;
    bool has_ended = false;  ///< It has exited, but its last records may still be unread.
    bool is_closed = false;

    ThreadProbe probe;
    std::optional<Ledger> ledger;  ///< Only if the sampled event is time.
    StackMemo memo;

    const channel::Slot* slot = nullptr;  ///< Set while an agent samples it.
    std::int64_t last_report_cpu_ns = 0;
    bool has_ring = false;

    /// What the ThreadWatch remembers.
    struct Watch {
        SchedulerTimes times;
        std::int64_t polled_at_ns = 0, next_poll_ns = 0, has_run_at_ns = 0;
        std::optional<Place> sleeping_place;
        bool is_sleeping_stack_whole = false;
        bool is_in_team = false;  ///< It sleeps as a worker in an OpenMP region, which may end without waking it.
        std::optional<TickTimes> ticks_at_silence, ticks_at_start;
    } watch;
};

using TaskPointer = std::shared_ptr<Task>;

}  // namespace mpisample::record

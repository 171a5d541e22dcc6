#pragma once

#include <poll.h>

#include <list>

#include "record/perf/ring.hpp"
#include "record/plan.hpp"
#include "record/sampling/task_table.hpp"
#include "record/sampling/thread_event.hpp"
#include "unwind/depth_budget.hpp"

namespace mpisample::record {

/// The ring engine: at each sample the kernel copies the registers and the top of the stack into a perf ring buffer,
/// and the wrapper unwinds them. When the agent is in use, it samples only the threads that the agent does not reach.
class RingSource {
public:
    /// `local_ranks` is the number of ranks on this node, which share the user's allowance of locked memory.
    RingSource(const Plan& plan, std::uint32_t local_ranks, TaskTable& tasks, SampleLog& log, OutsideWalker& walker);

    /// False if the thread cannot be sampled.
    bool attach(const TaskPointer& task, bool from_next_exec = false);

    /// Reads the task's records up to this time, and closes its ring.
    void detach(Task& task, std::int64_t time_ns);

    /// Reads all rings, and closes those of the tasks that have ended.
    void drain();
    void add_descriptors(std::vector<pollfd>& descriptors) const;

    /// Takes the same descriptors after poll(). The record of an exit can be lost, but the POLLHUP cannot.
    void note_hangups(std::span<const pollfd> descriptors);

    bool is_empty() const { return attached_.empty(); }

    /// Call it once in each round.
    void keep_rate(std::uint32_t stride, std::int64_t now_ns);

    /// Call it after polling the task. It writes off CPU time for which no sample has come for long.
    void catch_up(Task& task);

private:
    struct Attached {
        Attached(TaskPointer its_task, perf::Ring its_ring, const Plan& plan, std::uint32_t stride)
            : task(std::move(its_task)), ring(std::move(its_ring)), event(plan, ring.event(), stride) {}

        TaskPointer task;
        perf::Ring ring;
        ThreadEvent event;
        std::int64_t clock_offset_ns = 0;                ///< The thread's CPU clock minus the event's count.
        std::int64_t counted_ns = 0, counted_at_ns = 0;  ///< The event's count at the latest sample, and its time.
        std::int64_t throttled_ns = 0;                   ///< Time for which the event was throttled since that sample.
        std::optional<std::int64_t> throttled_at_ns{};
        bool has_event_ended = false;
        unwind::DepthBudget depth_budget{};
        std::array<format::StackId, unwind::activity_count> deep_stacks{};  ///< The last deep stack of each activity.
        bool has_missed_samples = false;                                    ///< Since the latest sample.
        bool awaits_program = false;
        bool is_for_32_bits = false;
        bool has_changed_width = false;  ///< An exec has switched between 32 and 64 bits.
        bool overflowed = false;  ///< The ring was full. The kernel reports its losses only with its next record.
    };

    std::optional<perf::Ring> open_ring(const Task& task, bool from_next_exec, bool is_for_32_bits);
    void renew_after_exec();
    static void note_end_of_event(Attached& attached);
    Missed missed_by(const Attached& attached) const;
    void write_off(Attached& attached, std::int64_t kept_ns);
    void drain_until(std::int64_t time_ns);
    format::StackId stack_of(Attached& from, std::int64_t time_ns, const perf::SampleRecord& sample);
    void take(Attached& from, std::int64_t time_ns, const perf::SampleRecord& sample);
    void take(Attached& from, std::int64_t time_ns, const perf::MapRecord& map);
    void take(Attached& from, std::int64_t time_ns, const perf::ForkRecord& fork);
    void take(Attached& from, std::int64_t time_ns, const perf::LostRecord& lost);
    void take(Attached& from, std::int64_t time_ns, const perf::ThrottleRecord& throttle);
    void take(Attached& from, std::int64_t time_ns, const perf::ExecRecord& exec);
    void take(Attached& from, std::int64_t time_ns, const perf::ExitRecord& exit);
    void take(Attached& /*from*/, std::int64_t /*time_ns*/, std::monostate /*other*/) {}

    const Plan& plan_;
    perf_event_attr attributes_;
    std::uint32_t stride_;
    std::uint64_t lockable_bytes_;
    TaskTable& tasks_;
    SampleLog& log_;
    OutsideWalker& walker_;
    std::list<Attached> attached_;
};

/// The locked memory that one rank can count on: its share of kernel.perf_event_mlock_kb, plus its own `ulimit -l`.
std::uint64_t lockable_bytes(std::uint32_t local_ranks);

}  // namespace mpisample::record

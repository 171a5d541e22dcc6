#pragma once

#include <poll.h>

#include <list>

#include "record/perf/ring.hpp"
#include "record/plan.hpp"
#include "record/sampling/task_table.hpp"
#include "record/sampling/thread_event.hpp"
#include "unwind/depth_budget.hpp"

namespace mpisample::record {

/// The ring engine: the kernel copies registers and stack, and we unwind them. Beside the agent it samples the
/// threads that the agent does not reach.
class RingSource {
public:
    /// `local_ranks` share the user's pool of locked memory.
    RingSource(const Plan& plan, std::uint32_t local_ranks, TaskTable& tasks, SampleLog& log, OutsideWalker& walker);

    /// False if the thread cannot be sampled.
    bool attach(const TaskPointer& task, bool from_next_exec = false);

    /// Takes the task's records up to this time, and lets it go.
    void detach(Task& task, std::int64_t time_ns);

    /// Also lets go of the tasks that have ended.
    void drain();
    void add_descriptors(std::vector<pollfd>& descriptors) const;

    /// Takes the same descriptors back from poll(). An exit's record can be lost, but its hang-up cannot.
    void note_hangups(std::span<const pollfd> descriptors);

    bool is_empty() const { return attached_.empty(); }

    /// Once in a round.
    void keep_rate(std::uint32_t stride, std::int64_t now_ns);

    /// After a look at the task: accounts for its CPU time that has brought no sample for long.
    void catch_up(Task& task);

private:
    struct Attached {
        Attached(TaskPointer its_task, perf::Ring its_ring, const Plan& plan, std::uint32_t stride)
            : task(std::move(its_task)), ring(std::move(its_ring)), event(plan, ring.event(), stride) {}

        TaskPointer task;
        perf::Ring ring;
        ThreadEvent event;
        std::int64_t clock_offset_ns = 0;                ///< The thread's clock, less the event's count.
        std::int64_t counted_ns = 0, counted_at_ns = 0;  ///< At the latest sample.
        std::int64_t throttled_ns = 0;                   ///< Since then.
        std::optional<std::int64_t> throttled_at_ns{};
        bool has_event_ended = false;
        unwind::DepthBudget depth_budget{};
        std::array<format::StackId, unwind::activity_count> deep_stacks{};  ///< The last of each activity.
        bool has_missed_samples = false;                                    ///< Since the last one that it gave.
        bool awaits_program = false;
        bool is_for_32_bits = false;
        bool has_changed_width = false;  ///< By an exec.
        bool overflowed = false;         ///< The kernel reports what it dropped only with its next record.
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

/// The locked memory that one rank can count on: its share of the user's pool, and its own limit.
std::uint64_t lockable_bytes(std::uint32_t local_ranks);

}  // namespace mpisample::record

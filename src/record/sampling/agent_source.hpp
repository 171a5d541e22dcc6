#pragma once

#include <map>

#include "channel/queue.hpp"
#include "record/calls/collector.hpp"
#include "record/metrics/counter_group.hpp"
#include "record/metrics/file_calls.hpp"
#include "record/sampling/ring_source.hpp"
#include "record/sampling/rule_service.hpp"
#include "record/sampling/sleeping_teams.hpp"

namespace mpisample::record {

/// The wrapper's side of the agent engine. It follows each thread slot from when it is claimed until its thread is
/// gone. It opens the thread's perf event, passes its reports to the Ledger, and passes its calls to the Collector.
class AgentSource {
public:
    AgentSource(const Plan& plan, AgentChannel& channel, TaskTable& tasks, SampleLog& log, AgentModules& modules,
                RingSource& rings, FileCalls& files, calls::Collector& calls);

    /// Reads all slots. Returns true if new threads are using up slots so fast that it should be called again soon.
    bool drain();

    /// Takes the reports that one thread has made so far.
    void drain(const Task& task);

    /// Call it once in each round.
    void keep_rate(std::uint32_t stride, std::int64_t now_ns);

    /// Closes the thread's perf event, when the ring engine is to take over or the thread gets no more signals.
    void close_event(const Task& task);
    void close_events();

    /// Call it once in each round. Returns true if a thread's ring is filling, so that the next should come soon.
    bool drain_calls();
    void flush_calls(bool last);

    format::RegionId region_of(std::uint32_t token) { return calls_.region(token); }

    SleepingTeams& teams() { return teams_; }

private:
    struct Link {
        TaskPointer task;  ///< Null once the thread is no longer sampled.
        pid_t pid, tid;
        format::ThreadId thread;
        channel::Queue queue;
        std::unique_ptr<base::PackedFrame[]> frames;
        std::uint32_t depth = 0;
        std::array<Place, unwind::activity_count> deep_places{};  ///< The last deep stack of each activity.
        bool is_refused = false;  ///< Its perf event could not be opened, so it has only its CPU timer.
        perf::OpenEvent descriptor{};
        std::optional<ThreadEvent> event{};
        std::unique_ptr<CounterGroup> counters{};
        std::unique_ptr<calls::ThreadCollector> calls{};
    };

    bool discard_if_brief(std::uint32_t slot);
    void attach_slot(std::uint32_t slot);
    void follow(std::uint32_t slot);
    void begin_accounts(Task& task, const channel::Slot& slot, bool had_ring);
    void serve(std::uint32_t slot);
    void close_event(std::uint32_t slot, channel::EventState answer);
    std::uint32_t number_of(const Task& task) const;
    void read_reports(Link& link);
    Place place_of(Link& link, const channel::Report& report);
    void take(Link& link, const channel::Report& report);
    void end_sampling(std::uint32_t slot);
    void follow_calls(std::uint32_t slot, Link& link);
    void release(std::uint32_t slot);
    void free_slot(std::uint32_t slot);
    std::int64_t timer_interval_ns() const;

    const Plan& plan_;
    AgentChannel& channel_;
    channel::Channel& shared_;
    std::uint32_t stride_;
    std::int64_t tick_ns_;
    Missed missed_;
    TaskTable& tasks_;
    SampleLog& log_;
    AgentModules& modules_;
    RuleService rules_{channel_, modules_};
    RingSource& rings_;
    FileCalls& files_;
    CounterGroup::Metrics counter_metrics_;
    calls::Collector& calls_;
    SleepingTeams teams_{shared_, modules_};
    std::map<std::uint32_t, Link> links_;  ///< By slot.
};

}  // namespace mpisample::record

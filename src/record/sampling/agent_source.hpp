#pragma once

#include <functional>
#include <map>

#include "channel/queue.hpp"
#include "record/agent_channel.hpp"
#include "record/sampling/ring_source.hpp"

namespace mpisample::record {

using RegionLookup = std::function<format::RegionId(std::uint32_t token)>;

/// The wrapper's side of the agent engine: it reads the threads' reports and weighs them.
class AgentSource {
public:
    AgentSource(const Plan& plan, AgentChannel& channel, TaskTable& tasks, SampleLog& log, ModuleCatalog& catalog,
                RingSource& rings, RegionLookup region_of);

    /// True if a queue had filled so far that the next call should come soon.
    bool drain();

    /// Takes the reports that one thread has made so far.
    void drain(const Task& task);

    /// Once in a round.
    void keep_rate(std::uint32_t stride, std::int64_t now_ns);

    /// The thread is sampled from outside from now on, and gets no more signals.
    void close_event(const Task& task);
    void close_events();

    std::optional<format::ThreadId> thread_of(std::uint32_t serial);
    base::PackedFrame in_catalog(base::PackedFrame frame, pid_t pid);

private:
    struct Link {
        TaskPointer task;
        channel::Queue queue;
        std::unique_ptr<base::PackedFrame[]> frames;
        std::uint32_t depth = 0;
        base::Descriptor descriptor{};
        std::optional<ThreadEvent> event{};
    };

    void greet(std::uint32_t slot);
    void begin_accounts(Task& task, const channel::Slot& slot, bool had_ring);
    void serve(std::uint32_t slot);
    void close_event(std::uint32_t slot, channel::EventState answer);
    std::uint32_t number_of(const Task& task) const;
    void read_reports(Link& link);
    void take(Link& link, const channel::Report& report);
    void release(std::uint32_t slot);
    std::int64_t timer_interval_ns() const;
    std::uint32_t module_in_catalog(std::uint32_t number, pid_t pid);

    const Plan& plan_;
    AgentChannel& channel_;
    channel::Channel& shared_;
    std::uint32_t stride_;
    std::int64_t tick_ns_;
    Missed missed_;
    TaskTable& tasks_;
    SampleLog& log_;
    ModuleCatalog& catalog_;
    RingSource& rings_;
    RegionLookup region_of_;
    std::map<std::uint32_t, Link> links_;                ///< By slot.
    std::map<std::uint32_t, format::ThreadId> threads_;  ///< By serial.
    std::vector<std::uint16_t> modules_;                 ///< By the agents' number; 0 until looked up.
};

}  // namespace mpisample::record

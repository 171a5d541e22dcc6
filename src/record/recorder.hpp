#pragma once

#include <mutex>
#include <optional>
#include <random>

#include "record/container_watch.hpp"
#include "record/metrics/rank_meter.hpp"
#include "record/patching/patch_service.hpp"
#include "record/sampling/pace.hpp"
#include "record/sampling/thread_watch.hpp"
#include "record/worker_watch.hpp"

namespace mpisample::record {

/// Records one rank. It works in "rounds", a few milliseconds apart (see Pace). A round collects the samples and traced
/// calls, polls the threads through /proc, and now and then flushes the file.
class Recorder {
public:
    struct Parts {
        const Options& options;
        const Plan& plan;
        Storage& storage;
        AgentChannel* channel;          ///< Null without the agent.
        const calls::Options& tracing;  ///< `options.tracing`, or empty if tracing could not be set up.
        const calls::Rules& rules;
    };

    /// Construct it before the child execs. `patches` may be null. Throws base::Error.
    Recorder(const Parts& parts, std::unique_ptr<patching::PatchService> patches, const format::Header& header,
             std::uint32_t local_ranks, pid_t child);

    /// Returns when the recording is complete.
    void run();

    /// Called from another thread, to make run() finish.
    void program_ended(const launch::Outcome& outcome);

private:
    std::optional<launch::Outcome> outcome();
    void collect();
    void do_what_is_due(std::int64_t now_ns);
    std::int64_t run_ns(std::int64_t now_ns);
    void wait();
    void finish(const std::optional<launch::Outcome>& outcome);
    void finish_tracing();
    void account_for_the_rest(const launch::Outcome& outcome);

    Parts parts_;
    ModuleCatalog catalog_;
    OutsideWalker walker_;
    SampleLog log_;
    TaskTable tasks_;
    RingSource rings_;
    FileCalls files_{catalog_};
    RankMeter meter_{tasks_, log_, files_};

    // These are null without the agent.
    std::unique_ptr<AgentModules> modules_;
    std::unique_ptr<calls::Collector> calls_;
    std::unique_ptr<AgentSource> agents_;
    std::unique_ptr<patching::PatchService> patches_;

    ThreadWatch watch_;
    ContainerWatch containers_;
    WorkerWatch workers_;
    TaskPointer root_;

    Pace pace_;
    std::minstd_rand jitter_;
    std::int64_t next_round_ns_ = 0, next_census_ns_ = 0, next_flush_ns_ = 0;
    std::int64_t run_ns_ = 0;
    std::int64_t cpu_before_ns_ = 0;  ///< The rank's CPU time before --delay ended.
    bool hurry_ = false;
    std::vector<pollfd> descriptors_;

    base::Descriptor wake_;
    std::mutex mutex_;
    std::optional<launch::Outcome> outcome_;
};

}  // namespace mpisample::record

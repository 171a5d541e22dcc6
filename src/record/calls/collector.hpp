#pragma once

#include <memory>
#include <optional>
#include <span>
#include <unordered_map>

#include "record/calls/rules.hpp"
#include "record/calls/standstill_watch.hpp"
#include "record/calls/trace_clock.hpp"
#include "record/metrics/mpi_variables.hpp"

namespace mpisample::record::calls {

/// Copies a rank's calls and regions from the channel into its file. It holds what the threads share, and each thread
/// has a ThreadCollector. The program can overwrite the channel, so everything that is read must be validated.
class Collector {
public:
    /// Construct it before the program starts. `pid` is the program's process.
    Collector(const Options& options, const Rules& rules, const record::AgentChannel& channel,
              record::AgentModules& modules, record::SampleLog& log, pid_t pid,
              std::span<const std::string> mpi_variables);

    /// Call it once in each of the Recorder's rounds.
    void poll();

    /// Starts collecting from a thread that has made its first call. Null if its ThreadCalls cannot be mapped.
    std::unique_ptr<ThreadCollector> follow(std::uint32_t slot, format::ThreadId thread);

    /// Collects all that is left from a thread that is gone.
    void retire(ThreadCollector& thread);

    /// Call it before each flush of the file, and with `last` set once the recording has ended.
    void flush(std::span<ThreadCollector* const> threads, bool last);

    /// Call it after the last flush.
    void warn_if_mpi_was_bypassed(const record::ModuleCatalog& catalog);

    /// The file's region for a token that was given to agent::set_region().
    format::RegionId region(std::uint32_t token);

private:
    /// Tells the threads whether they are within --delay and --duration.
    void keep_window(std::int64_t now_ns);
    void write_clock(TraceClock::Reading reading);
    void write_mpi_counts(ThreadCollector& thread, std::uint64_t now_ticks);
    void flush_counted(std::span<ThreadCollector* const> threads, TraceClock::Reading now);
    void warn_of_gaps();

    const Options& options_;
    const record::AgentChannel& channel_;
    record::SampleLog& log_;
    TraceClock clock_;
    TimelineBudget budget_;
    base::Mapping memory_;
    channel::shared::Control* control_;  ///< Null, as is `paths_`, if `ulimit -f` or `-v` leaves no room for it.
    std::unique_ptr<PathTable> paths_;
    std::unordered_map<std::uint32_t, format::RegionId> regions_;
    StandstillWatch standstills_;
    std::optional<record::VariableWatch> variables_;
    TraceClock::Reading last_reading_ = clock_.first();
    std::int64_t written_clock_ns_ = 0;
    std::int64_t next_counts_ns_ = 0;
    bool has_missed_thread_ = false;
    bool has_named_mpi_ = false;
};

}  // namespace mpisample::record::calls

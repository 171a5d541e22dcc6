#pragma once

#include <memory>
#include <optional>
#include <span>
#include <unordered_map>

#include "record/calls/rules.hpp"
#include "record/calls/standstill_watch.hpp"
#include "record/calls/trace_clock.hpp"
#include "record/metrics/mpi_variables.hpp"

namespace mpisample::tracer {

/// Writes a rank's calls and regions into its file. The program can overwrite the channel: check what is read.
class Collector {
public:
    /// Before the program starts, whose process is `pid`.
    Collector(const Options& options, const Rules& rules, const record::AgentChannel& channel,
              record::AgentModules& modules, record::SampleLog& log, pid_t pid,
              std::span<const std::string> mpi_variables);

    /// Once in a round.
    void look();

    /// For a thread that has made its first call. Null if its calls cannot be mapped.
    std::unique_ptr<ThreadCollector> follow(std::uint32_t slot, format::ThreadId thread);

    /// Takes all that is left of a thread that is gone.
    void retire(ThreadCollector& thread);

    /// Before each flush of the file, and with `last` once the recording has ended.
    void flush(std::span<ThreadCollector* const> threads, bool last);

    /// After the last flush.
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
    shared::Control* control_;  ///< Null, with `paths_`, if the limits leave no space for it.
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

}  // namespace mpisample::tracer

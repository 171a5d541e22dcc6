#pragma once

#include <mutex>
#include <optional>
#include <random>

#include "record/extension.hpp"
#include "record/sampling/pace.hpp"
#include "record/sampling/thread_watch.hpp"

namespace mpisample::record {

/// Records one rank: it drives the sources and the watch, and flushes the file.
class Recorder : private Recording {
public:
    struct Parts {
        const Options& options;
        const Plan& plan;
        Storage& storage;
        AgentChannel* channel;  ///< Null without the agent.
        Extension* extension;   ///< May be null.
    };

    /// The child has not made its exec yet. Throws base::Error.
    Recorder(const Parts& parts, const format::Header& header, std::uint32_t local_ranks, pid_t child);

    /// Returns when the recording is complete.
    void run();

    /// For another thread to call.
    void program_ended(const launch::Outcome& outcome);

private:
    format::Writer& writer() override { return log_.writer(); }
    std::optional<format::ThreadId> agent_thread(std::uint32_t serial) override;
    format::Frame agent_frame(base::PackedFrame frame) override;
    std::int64_t file_time(std::int64_t monotonic_ns) const override { return monotonic_ns - log_.bounds().begin_ns; }
    void spend(std::uint64_t bytes) override { log_.spend(bytes); }
    bool is_full() const override { return log_.is_full(); }
    void warn(const std::string& text) override { log_.warn(text); }

    RegionLookup region_lookup();
    std::optional<launch::Outcome> outcome();
    void collect();
    void do_what_is_due(std::int64_t now_ns);
    void wait();
    void finish(const std::optional<launch::Outcome>& outcome);
    void account_for_the_rest(const launch::Outcome& outcome);

    Parts parts_;
    ModuleCatalog catalog_;
    OutsideWalker walker_;
    SampleLog log_;
    TaskTable tasks_;
    RingSource rings_;
    std::unique_ptr<AgentSource> agents_;
    ThreadWatch watch_;
    TaskPointer root_;

    Pace pace_;
    std::minstd_rand jitter_;
    std::int64_t next_round_ns_ = 0, next_census_ns_ = 0, next_flush_ns_ = 0;
    bool hurry_ = false;
    std::vector<pollfd> descriptors_;

    base::Descriptor wake_;
    std::mutex mutex_;
    std::optional<launch::Outcome> outcome_;
};

}  // namespace mpisample::record

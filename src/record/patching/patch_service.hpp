#pragma once

#include <memory>
#include <mutex>
#include <thread>

#include "format/trace_records.hpp"
#include "record/agent_modules.hpp"
#include "record/calls/rules.hpp"
#include "record/storage/sample_log.hpp"

namespace mpisample::record::patching {

/// What became of one module's plan in one process.
struct AppliedPlan {
    base::PackedFrame place;
    format::PatchOutcome outcome;
};

/// Results that the service's thread passes to the recording thread.
struct PatchNews {
    std::vector<AppliedPlan> applied;
    std::vector<std::string> warnings;
};

/// The wrapper's half of function patching: it answers the agents' requests for plans (see channel/patch_protocol.hpp).
/// Planning a large library takes a second, so it has a thread of its own.
class PatchService {
public:
    /// It starts no thread, so it may precede a fork. Throws base::Error if this build cannot patch.
    explicit PatchService(calls::Rules& rules);
    PatchService(const PatchService&) = delete;
    PatchService& operator=(const PatchService&) = delete;
    ~PatchService() { stop(); }

    /// The value of socket_variable.
    const std::string& socket_name() const { return name_; }

    /// Between start() and stop(), only the service's thread may use the rules.
    void start();
    void stop();

    /// Writes what has been patched since the last call. `pid` is the program's.
    void pass_on_news(record::SampleLog& log, record::AgentModules& modules, pid_t pid);

private:
    void serve_until_stopped();
    void add_news(PatchNews news);
    std::vector<PatchNews> take_news();

    calls::Rules& rules_;
    base::Descriptor listener_;
    base::Descriptor stop_;
    std::string name_;
    std::thread thread_;
    std::mutex mutex_;
    std::vector<PatchNews> news_;
};

}  // namespace mpisample::record::patching

#include "record/session.hpp"
#include "channel/environment.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/rank_list.hpp"
#include "base/secrets.hpp"
#include "channel/patch_protocol.hpp"
#include "record/launch/supervisor.hpp"
#include "record/recorder.hpp"

namespace mpisample::record {
namespace {

constexpr std::int64_t recorder_patience_ns = 10 * base::ns_per_second;

void warn_about_wrapped_launcher(const Options& options, Plan& plan) {
    const std::string name = file_name(options.command.front());
    if (name.starts_with("mpirun") || name.starts_with("mpiexec") || name == "srun") {
        plan.warnings.push_back(
            fmt::format("this records {0} and all that it starts on this node as one rank. To record "
                        "each rank, write `{0} ... mpisample PROGRAM`.",
                        name));
    }
}

/// Fails early if few descriptors are free. Otherwise some files could not be opened, and stacks would be silently cut.
void require_descriptors() {
    std::array<base::Descriptor, 13> needed;
    for (base::Descriptor& descriptor : needed) descriptor = base::Descriptor(dup(STDERR_FILENO));
    if (!needed.back())
        throw base::Error(fmt::format("the wrapper needs {} free descriptors. Raise `ulimit -n`.", needed.size()));
}

/// If /proc belongs to another pid namespace, our threads' ids would name unrelated processes there.
void require_own_proc() {
    if (link_target("/proc/self") != std::to_string(getpid())) {
        throw base::Error(
            "/proc is missing, or is that of another pid namespace. Give the container its own, as by `unshare "
            "--mount-proc` or `bwrap --proc /proc`.");
    }
}

/// Once the program has started, no exception may reach run_rank(), which would start it a second time, unrecorded.
template <typename Step>
void without_failing(Step step) noexcept {
    try {
        step();
    } catch (const std::exception& error) {
        base::tell(error.what());
    }
}

void complete(Worker& recording, Storage& storage) {
    if (!recording.finish(recorder_patience_ns) || !recording.failure().empty()) {
        const std::string cause = recording.failure().empty() ? "it did not finish" : recording.failure();
        storage.announce(fmt::format(
            "the recorder failed ({}), so the recording is incomplete. The program was not affected.", cause));
    }
    storage.finish();
    perf::close_stopped_events();
}

/// One rank from its start to its end.
class Session {
public:
    Session(const Options& options, Plan plan, const runtimes::Identity& identity, Destination destination,
            Announcer& announcer)
        : options_(options),
          plan_(std::move(plan)),
          identity_(identity),
          destination_(std::move(destination)),
          announcer_(announcer) {}

    [[noreturn]] void run(const launch::Inheritance& inheritance) {
        if (plan_.engine == Engine::agent) prepare_agent();
        // Both forks must happen before the wrapper starts any thread.
        launch::Child child(options_.command, channel_ ? channel_->environment() : environ, inheritance);
        launch::SignalDetector detector;
        Storage storage(destination_, announcer_);
        Recorder recorder({options_, plan_, storage, channel_.get(), tracing_, *rules_}, std::move(patches_),
                          header(child.pid()), identity_.local_size != 0 ? identity_.local_size : identity_.size,
                          child.pid());
        Worker recording;
        if (channel_) channel_->shared().receipts.receiver = child.pid();
        if (const int error = child.start(); error != 0) {
            detector.dismiss();
            child.exit_like_child({launch::explain_failed_start(options_.command, error)});
        }
        without_failing([&] {
            storage.open();
            recording.post([&] { recorder.run(); });
        });
        const launch::Outcome outcome = launch::supervise(child, detector, channel_.get());
        recorder.program_ended(outcome);
        detector.dismiss();
        without_failing([&] { complete(recording, storage); });
        child.exit_like_child(outcome);
    }

private:
    /// If tracing cannot be set up, this warns and goes on with sampling alone.
    void prepare_tracing() {
        try {
            tracing_ = options_.tracing;
            rules_ = std::make_unique<calls::Rules>(tracing_);
            if (rules_->mpi_call_rules().size() >= sizeof(channel::shared::Control::mpi_rules)) {
                throw base::UsageError(tracing_.config_file +
                                       ": the lines on MPI calls take more than 32 KB; use wildcards");
            }
            if (rules_->patches_anything()) patches_ = std::make_unique<patching::PatchService>(*rules_);
        } catch (const base::UsageError&) {
            throw;
        } catch (const base::Error& error) {
            plan_.warnings.push_back(fmt::format("nothing is traced: {}", error.what()));
            tracing_ = {};
            rules_ = std::make_unique<calls::Rules>(tracing_);
        }
    }

    /// If the agent cannot be set up, this warns and falls back to the ring engine.
    void prepare_agent() {
        prepare_tracing();
        const char* library = patches_ ? "libmpisample-agent-patch.so" : plain_agent_library;
        std::vector<std::pair<std::string, std::string>> settings;
        if (rules_->traces_mpi_calls()) settings.emplace_back(channel::trace_mpi_setting, "1");
        if (options_.no_partners) settings.emplace_back(channel::no_partners_setting, "1");
        if (patches_) settings.emplace_back(channel::patch::socket_variable, patches_->socket_name());
        try {
            channel_ = std::make_unique<AgentChannel>();
            channel_->prepare(plan_, library, settings);
        } catch (const base::Error& error) {
            plan_.warnings.push_back(fmt::format("using the ring engine: {}", error.what()));
            plan_.engine = Engine::ring;
            channel_.reset();
            patches_.reset();
        }
    }

    format::Header header(pid_t pid) const {
        format::Header header;
        header.run_id = destination_.run_name;
        header.rank = identity_.rank;
        header.world_size = identity_.launcher.empty() ? 1 : identity_.size;
        header.chosen_ranks = options_.ranks;
        header.launcher = identity_.launcher;
        header.job_id = identity_.job_id;
        header.host = destination_.host;
        header.pid = static_cast<std::uint32_t>(pid);
        header.command = base::mask_secrets(options_.command);
        header.engine = plan_.engine == Engine::agent ? "agent" : "ring";
        header.event = plan_.event.name;
        header.event_is_time = plan_.period_ns != 0;
        header.period = plan_.event.attributes.freq != 0 ? 1 : plan_.event.attributes.sample_period;
        header.writer_version = options_.version;
        return header;
    }

    const Options& options_;
    Plan plan_;
    const runtimes::Identity& identity_;
    Destination destination_;
    Announcer& announcer_;
    calls::Options tracing_;
    std::unique_ptr<calls::Rules> rules_ = std::make_unique<calls::Rules>(tracing_);
    std::unique_ptr<patching::PatchService> patches_;
    std::unique_ptr<AgentChannel> channel_;
};

}  // namespace

void run_rank(const Options& options) {
    const runtimes::Environment environment = runtimes::current_environment();
    const runtimes::Identity identity = runtimes::identify(environment, options.rank_variable);
    const base::RankList chosen = options.ranks.empty() ? base::RankList() : base::RankList::parse(options.ranks);
    if (identity.rank == 0 && chosen.lowest() >= (identity.launcher.empty() ? 1
                                                  : identity.size != 0      ? identity.size
                                                                            : UINT32_MAX)) {
        base::tell(fmt::format("--ranks {} names no rank of this job, so nothing is recorded. Ranks count from 0.",
                               options.ranks));
    }
    if (!chosen.contains(identity.rank)) launch::become(options.command);

    const std::string host = runtimes::host_name(environment);
    const Destination destination{expand_output(options.output, environment, identity, host),
                                  name_run(identity, options), host, identity.rank};
    Announcer announcer(destination.run_name, identity.rank, chosen.lowest());
    const launch::Inheritance inheritance;
    try {
        require_descriptors();
        require_own_proc();
        Plan plan = make_plan(options);
        warn_about_wrapped_launcher(options, plan);
        Session(options, std::move(plan), identity, destination, announcer).run(inheritance);
    } catch (const base::UsageError&) {
        throw;
    } catch (const std::exception& error) {
        announcer.tell_by_rank(fmt::format("the program runs unrecorded: {}", error.what()), false);
    }
    inheritance.restore();
    launch::become(options.command);
}

}  // namespace mpisample::record

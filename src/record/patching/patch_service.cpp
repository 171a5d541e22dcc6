#include "record/patching/patch_service.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <bit>
#include <csignal>
#include <cstring>
#include <map>

#include "arch/instruction.hpp"
#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "channel/patch_socket.hpp"
#include "elf/file.hpp"
#include "format/trace_records.hpp"
#include "record/patching/plan.hpp"
#include "runtimes/libraries.hpp"

namespace mpisample::record::patching {
namespace {

template <typename Item>
bool send_items(int socket, const std::vector<Item>& items) {
    return send_all(socket, items.data(), items.size() * sizeof(Item));
}

/// Sends the plan's image, and returns the agent's result for each site that it refused and for whole_module.
/// Returns nothing if the agent has gone away.
std::optional<std::map<std::uint64_t, Reason>> hand_over(int socket, const patching::Plan& plan) {
    if (!send_items(socket, plan.code) || !send_items(socket, plan.marks) || !send_items(socket, plan.sites) ||
        !send_items(socket, plan.fixups)) {
        return std::nullopt;
    }
    std::map<std::uint64_t, Reason> refusals;
    for (Result result{}; !refusals.contains(whole_module); refusals[result.site] = result.refusal) {
        if (!receive_all(socket, &result, sizeof result)) return std::nullopt;
    }
    return refusals;
}

format::PatchOutcome outcome_of(const patching::Plan& plan, const std::map<std::uint64_t, Reason>& refusals) {
    // Reports use this list to point out patched functions whose calls were all inlined. It is left out if it is long.
    constexpr std::size_t most_listed = 200;
    format::PatchOutcome outcome;
    for (const auto& [address, reason] : plan.skipped) outcome.skipped.push_back({address, patching::describe(reason)});
    for (const std::uint64_t address : plan.timed) {
        const Reason reason = refusals.at(refusals.contains(address) ? address : whole_module);
        if (reason == Reason::none) {
            ++outcome.patched;
            if (plan.timed.size() <= most_listed) outcome.entries.push_back(address);
        } else {
            outcome.skipped.push_back({address, patching::describe(reason)});
        }
    }
    return outcome;
}

/// Answers the agents of all the rank's processes, one request at a time.
class PlanServer {
public:
    explicit PlanServer(calls::Rules& rules) : rules_(rules) {}

    PatchNews serve(int socket) {
        if (Request request{}; receive_all(socket, &request, sizeof request)) {
            request.loaded_path[PATH_MAX - 1] = request.real_path[PATH_MAX - 1] = '\0';
            serve_plan(socket, request);
        }
        return std::exchange(news_, {});
    }

private:
    struct KnownModule {
        patching::Plan plan;
        bool is_reported = false;
    };

    void serve_plan(int socket, const Request& request) {
        const auto [entry, is_new] = modules_.try_emplace({request.real_path, request.headers_hash});
        KnownModule& module = entry->second;
        if (is_new) module.plan = plan_for(request, peer_of(socket).pid);
        const PlanHeader header = module.plan.header();
        Acceptance acceptance{};
        if (!send_all(socket, &header, sizeof header) || (header.chosen == 0 && header.site_count == 0) ||
            !receive_all(socket, &acceptance, sizeof acceptance)) {
            return;
        }
        std::optional refusals = std::map<std::uint64_t, Reason>{{whole_module, acceptance.refusal}};
        if (acceptance.refusal == Reason::none && header.site_count != 0) refusals = hand_over(socket, module.plan);
        if (!refusals || std::exchange(module.is_reported, true)) return;

        const std::string name = std::string(base::base_name(request.loaded_path));
        if (header.chosen == 0) return;
        warn_of_refusals(name, module.plan, *refusals);
        news_.applied.push_back(
            {std::bit_cast<base::PackedFrame>(acceptance.place), outcome_of(module.plan, *refusals)});
    }

    patching::Plan plan_for(const Request& request, pid_t pid) {
        const std::string name = std::string(base::base_name(request.loaded_path));
        // A pattern may name the library by the path that was loaded, or by the file that this symbolic link leads to.
        calls::Library library{request.loaded_path, request.is_main_program != 0, runtimes::is_part_of_mpi(name)};
        calls::Library resolved = library;
        resolved.path = request.real_path;
        if (!rules_.patches_in(library)) library = resolved;
        const bool is_wanted = rules_.patches_in(library);

        const std::optional<elf::File> file = elf::File::open(
            record::is_in_container(pid) ? record::path_through_root_of(pid, request.real_path) : request.real_path);
        if (!file || headers_hash(file->image) != request.headers_hash) {
            if (is_wanted) {
                news_.warnings.push_back(
                    fmt::format("{} is not traced: its file cannot be read, or has changed", name));
            }
            return {};
        }
        Chooser choose;
        if (is_wanted) choose = [&](std::span<const std::string> names) { return rules_.patches(library, names); };
        return patching::make_plan(file->image, name, choose);
    }

    static std::uint64_t headers_hash(const elf::Image& image) {
        return base::stable_hash(image.segments().data(), image.segments().size() * sizeof(Elf64_Phdr));
    }

    /// A single function that cannot be patched is common, and is only listed. The reasons here can leave a trace
    /// nearly empty, so they get a warning.
    void warn_of_refusals(const std::string& name, const patching::Plan& plan,
                          const std::map<std::uint64_t, Reason>& refusals) {
        const Reason whole = plan.refusal != Reason::none ? plan.refusal : refusals.at(whole_module);
        if (whole != Reason::none) {
            news_.warnings.push_back(
                fmt::format("{} is left alone ({}); it is still sampled, and `mpisample-report calls --unpatched` "
                            "lists the functions that are not traced",
                            name, patching::describe(whole)));
        }
        const auto is_running = [](const auto& site) { return site.second == Reason::thread_running; };
        if (std::ranges::any_of(refusals, is_running)) {
            news_.warnings.emplace_back(
                "a library's constructor started a thread before functions were patched, so many are left alone; "
                "see `mpisample-report calls --unpatched`. For OpenBLAS, set OPENBLAS_NUM_THREADS=1");
        }
    }

    calls::Rules& rules_;
    std::map<std::pair<std::string, std::uint64_t>, KnownModule> modules_;
    PatchNews news_;
};

}  // namespace

PatchService::PatchService(calls::Rules& rules)
    : rules_(rules),
      listener_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)),
      stop_(eventfd(0, EFD_CLOEXEC)) {
    if (!patching::is_available()) {
        throw base::Error(fmt::format("{}. --trace-mpi works without it", arch::obstacle_to_patching()));
    }
    // Binding to no name makes the kernel choose a free abstract one.
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (!listener_ || !stop_ || bind(listener_.get(), generic, sizeof address.sun_family) != 0 ||
        listen(listener_.get(), SOMAXCONN) != 0 || getsockname(listener_.get(), generic, &size) != 0) {
        throw base::Error("cannot open the local socket that function tracing needs: " + base::errno_text(errno));
    }
    name_ = address.sun_path + 1;
}

/// The thread inherits a full signal mask, so that the wrapper's signals stay with its main thread.
void PatchService::start() {
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    try {
        thread_ = std::thread([this] { serve_until_stopped(); });
    } catch (const std::system_error& error) {
        listener_ = {};
        add_news({{}, {fmt::format("no functions are traced: cannot start a thread: {}", error.what())}});
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

void PatchService::stop() {
    eventfd_write(stop_.get(), 1);
    if (thread_.joinable()) thread_.join();
    listener_ = {};
}

void PatchService::serve_until_stopped() {
    constexpr time_t agent_patience_s = 60;
    PlanServer server(rules_);
    pollfd waits[] = {{stop_.get(), POLLIN, 0}, {listener_.get(), POLLIN, 0}};
    while (::poll(waits, std::size(waits), -1) < 0 || waits[0].revents == 0) {
        const base::Descriptor agent(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
        if (!agent || !peer_is_same_user(agent.get())) continue;
        set_socket_timeout(agent.get(), agent_patience_s);
        try {
            add_news(server.serve(agent.get()));
        } catch (const std::exception& error) {
            add_news({{}, {fmt::format("a library is not traced: {}", error.what())}});
        }
    }
}

void PatchService::add_news(PatchNews news) {
    const std::lock_guard lock(mutex_);
    news_.push_back(std::move(news));
}

std::vector<PatchNews> PatchService::take_news() {
    const std::lock_guard lock(mutex_);
    return std::exchange(news_, {});
}

void PatchService::pass_on_news(record::SampleLog& log, record::AgentModules& modules, pid_t pid) {
    for (PatchNews& news : take_news()) {
        for (const std::string& warning : news.warnings) log.warn(warning);
        for (auto& [place, outcome] : news.applied) {
            outcome.module = log.frame_of(modules.in_catalog(place, pid)).module;
            for (const auto& skipped : outcome.skipped) log.keep_name_of({outcome.module, skipped.address});
            for (const std::uint64_t entry : outcome.entries) log.keep_name_of({outcome.module, entry});
            format::add_patch_outcome(log.writer(), outcome);
        }
    }
}

}  // namespace mpisample::record::patching

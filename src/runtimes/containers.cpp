#include "runtimes/containers.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "runtimes/patterns.hpp"

namespace mpisample::runtimes {
namespace {

constexpr std::string_view starts_from_go = "starts them without the C library's exec, where the agent cannot follow";

constexpr std::array<ContainerRuntime, 10> container_runtimes{{
    {"apptainer", "exec run shell", "exec IMAGE", starts_from_go},
    {"singularity", "exec run shell", "exec IMAGE", starts_from_go},
    {"shifter", "", "--image=IMAGE", "is set-user-id, so nothing can be preloaded into it"},
    {"enroot", "start", "start IMAGE", "starts them from static programs, which cannot carry it"},
    {"podman", "run exec", "run --env-host ... IMAGE", starts_from_go, Descent::orphans},
    {"podman-hpc", "run exec", "run ... IMAGE", starts_from_go, Descent::orphans},
    {"docker", "run exec", "run ... IMAGE", "has its daemon start them", Descent::unrelated},
    {"ch-run", "", "IMAGE --", ""},
    {"bwrap", "", "... --proc /proc", ""},
    {"unshare", "", "...", ""},
}};

}  // namespace

const ContainerRuntime* container_runtime_of(std::span<const std::string> command) {
    // If the runtime is a script, as enroot is, its command line starts with the interpreter.
    if (command.size() > 1 && matches_any("sh bash python*", base::base_name(command.front())))
        command = command.subspan(1);
    if (command.empty()) return nullptr;
    const auto runtime =
        std::ranges::find(container_runtimes, base::base_name(command.front()), &ContainerRuntime::name);
    if (runtime == container_runtimes.end()) return nullptr;
    const auto runs_program = [&](const std::string& word) { return matches_any(runtime->subcommands, word); };
    return runtime->subcommands.empty() || std::ranges::any_of(command.subspan(1), runs_program) ? &*runtime : nullptr;
}

bool is_go_runtime_program(std::string_view file_name) {
    return matches_any("apptainer singularity starter starter-suid podman docker runc", file_name);
}

bool is_privileged_starter(std::string_view process_name) {
    return matches_any("starter-suid shifter", process_name);
}

}  // namespace mpisample::runtimes

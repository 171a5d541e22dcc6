#pragma once

#include <span>
#include <string>
#include <string_view>

namespace mpisample::runtimes {

/// How a container's processes are related to the command that asked for them.
enum class Descent {
    children,
    orphans,    ///< Their monitor process detaches from the command by forking twice.
    unrelated,  ///< A daemon starts them.
};

struct ContainerRuntime {
    std::string_view name;
    std::string_view subcommands;  ///< Those that run a program, with spaces between them. Empty if it has none.
    std::string_view arguments;    ///< What comes before the container's command, for a rank of a job.

    /// Why the agent never reaches the container, worded to follow `name` in a message. Empty if it can.
    std::string_view loses_agent;

    Descent descent = Descent::children;
};

/// The runtime through which this command runs a program in a container, or null.
const ContainerRuntime* container_runtime_of(std::span<const std::string> command);

/// Whether a file of this name is one of the runtimes' own large Go programs.
bool is_go_runtime_program(std::string_view file_name);

/// Whether a process of this name is a runtime's set-user-id part, which nobody may sample.
bool is_privileged_starter(std::string_view process_name);

}  // namespace mpisample::runtimes

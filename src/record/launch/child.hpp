#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <csignal>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/file.hpp"

namespace mpisample::record::launch {

using Command = std::vector<std::string>;

/// The wrapper's own exit statuses, which are those of env(1).
constexpr int usage_status = 125;
constexpr int cannot_run_status = 126;
constexpr int not_found_status = 127;

/// The files that execvp could run for this name, in its order.
std::vector<std::string> find_programs(const std::string& name);

/// Prints why the program could not be started, and returns the matching exit status.
int explain_failed_start(const Command& command, int error);

/// Execs the program in place of the wrapper. If that fails, it prints why and exits.
[[noreturn]] void become(const Command& command);

/// Sets this process up for supervising a child, and saves the original state so that the program can inherit that.
class Inheritance {
public:
    /// Blocks all signals, resets SIGCHLD to its default action, raises the descriptor limit, and opens /dev/null on
    /// any standard stream that is closed.
    Inheritance();
    void restore() const;

private:
    sigset_t mask_{};
    struct sigaction child_action_ {};
    rlimit descriptors_{};
};

struct Outcome {
    int exit_code = -1;  ///< -1 if a signal ended it.
    int signal = 0;
    std::int64_t time_ns = 0;  ///< CLOCK_MONOTONIC.
    std::int64_t user_ns = 0;  ///< Includes the descendants that it waited for.
    std::int64_t system_ns = 0;
    std::uint64_t peak_resident_bytes = 0;  ///< Of the largest of those processes.
};

/// The program's process. It is forked at once but does not exec until start(), and is killed if the wrapper dies.
class Child {
public:
    /// Throws base::Error.
    Child(const Command& command, char* const* environment, const Inheritance& inheritance);
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    /// Kills and reaps a child that was never started.
    ~Child();

    pid_t pid() const { return pid_; }

    /// Lets it exec. Gives 0, or the errno of the failed exec.
    int start();

    /// Nothing while the child runs. It does not block, and leaves the zombie so that its /proc files can still be
    /// read.
    std::optional<Outcome> outcome() const;

    /// The signal that has stopped it, or 0.
    int stop_signal() const;

    /// Reaps the child, and ends the wrapper with the same exit status or signal.
    [[noreturn]] void exit_like_child(const Outcome& outcome) const;

private:
    pid_t pid_ = -1;
    base::Descriptor gate_;
};

}  // namespace mpisample::record::launch

#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <csignal>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/file.hpp"

namespace mpisample::launch {

using Command = std::vector<std::string>;

/// The wrapper's own exit statuses, which are those of env(1).
constexpr int usage_status = 125;
constexpr int cannot_run_status = 126;
constexpr int not_found_status = 127;

/// The files that execvp could run for this name, in its order.
std::vector<std::string> find_programs(const std::string& name);

/// Tells why the program could not be started, and gives the exit status for that.
int explain_failed_start(const Command& command, int error);

/// Becomes the program, or exits with the reason why not.
[[noreturn]] void become(const Command& command);

/// Makes this process fit to supervise another, and remembers what the program would have inherited instead.
class Inheritance {
public:
    /// Blocks all signals, takes SIGCHLD, raises the descriptor limit and fills closed standard streams.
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
    std::int64_t user_ns = 0;  ///< With that of the descendants it waited for.
    std::int64_t system_ns = 0;
    std::uint64_t peak_resident_bytes = 0;  ///< Of the largest of those processes.
};

/// The program. It waits before its exec until start(), and is killed if the wrapper is.
class Child {
public:
    /// Throws base::Error.
    Child(const Command& command, char* const* environment, const Inheritance& inheritance);
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    /// Takes back a child that was never started.
    ~Child();

    pid_t pid() const { return pid_; }

    /// Lets it exec. Gives 0, or the errno of the failed exec.
    int start();

    /// Does not wait, and leaves the process in /proc for a last look.
    std::optional<Outcome> outcome() const;

    /// The signal that has stopped it, or 0.
    int stop_signal() const;

    /// Ends this process as the program ended.
    [[noreturn]] void end_alike(const Outcome& outcome) const;

private:
    pid_t pid_ = -1;
    base::Descriptor gate_;
};

}  // namespace mpisample::launch

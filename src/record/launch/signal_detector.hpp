#pragma once

#include <sys/types.h>

#include "base/file.hpp"

namespace mpisample::launch {

/// An idle process beside the program, in the same group and tree. A signal that reaches it as well as the wrapper
/// was sent to the whole job, so the program has it too. Nothing in a signal itself tells how it was addressed.
class SignalDetector {
public:
    /// Call with all signals blocked, before any thread is started. Throws base::Error.
    SignalDetector();
    SignalDetector(const SignalDetector&) = delete;
    SignalDetector& operator=(const SignalDetector&) = delete;
    ~SignalDetector() { dismiss(); }

    pid_t pid() const { return pid_; }

    /// How many of this signal it has received since it was last asked.
    int take(int signal);

    /// It leaves our process group, and will kill that one if we are killed.
    void watch_over(pid_t group);

    void dismiss();

private:
    pid_t pid_ = -1;
    base::Descriptor line_;
};

}  // namespace mpisample::launch

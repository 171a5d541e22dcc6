#pragma once

#include <sys/types.h>

#include "base/file.hpp"

namespace mpisample::record::launch {

/// Tells whether a signal was sent to the whole job or to the wrapper alone, which the signal itself does not say. The
/// detector is an idle process in the same process group and process tree as the program. If a signal reaches it as
/// well as the wrapper, then the program has it too, and the wrapper must not forward it.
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

    /// Moves the detector out of our process group. If the wrapper is killed, the detector will kill `group`.
    void watch_over(pid_t group);

    void dismiss();

private:
    pid_t pid_ = -1;
    base::Descriptor line_;
};

}  // namespace mpisample::record::launch

#pragma once

namespace mpisample::agent {

/// Call these before the program's seccomp() or prctl() is passed on, with its first three arguments.
void before_seccomp(long operation, long flags, long filter);
void before_prctl(long option, long mode, long filter);

}  // namespace mpisample::agent

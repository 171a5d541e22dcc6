#pragma once

namespace mpisample::agent {

/// Before the program's seccomp() and prctl(), with their first arguments.
void before_seccomp(long operation, long flags, long filter);
void before_prctl(long option, long mode, long filter);

}  // namespace mpisample::agent

#pragma once

namespace mpisample::agent {

/// syscall() for SYS_execve and SYS_execveat. Before glibc 2.34 there is no other way to the latter.
long raw_exec(long number, long first, long second, long third, long fourth, long fifth);

}  // namespace mpisample::agent

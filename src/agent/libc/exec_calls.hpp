#pragma once

namespace mpisample::agent {

/// Handles execve and execveat when they are made through syscall(). Before glibc 2.34, execveat has no other wrapper.
long raw_exec(long number, long first, long second, long third, long fourth, long fifth);

}  // namespace mpisample::agent

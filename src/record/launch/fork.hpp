#pragma once

#include <sys/types.h>

#include "base/file.hpp"

namespace mpisample::launch {

/// Forks, and gives each process its end of a new socket of this type in `line`, which closes at exec. The result is
/// that of fork(). Throws base::Error.
pid_t fork_with_line(int socket_type, base::Descriptor& line);

}  // namespace mpisample::launch

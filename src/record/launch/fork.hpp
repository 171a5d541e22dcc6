#pragma once

#include <sys/types.h>

#include "base/file.hpp"

namespace mpisample::record::launch {

/// Forks, and returns what fork() does. Parent and child each get in `line` their end of a new socket pair of this
/// type, which is closed on exec. Throws base::Error.
pid_t fork_with_socket(int socket_type, base::Descriptor& line);

}  // namespace mpisample::record::launch

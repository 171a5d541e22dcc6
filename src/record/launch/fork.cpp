#include "record/launch/fork.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"

namespace mpisample::record::launch {

pid_t fork_with_socket(int socket_type, base::Descriptor& line) {
    int ends[2];
    if (socketpair(AF_UNIX, socket_type | SOCK_CLOEXEC, 0, ends) != 0) {
        throw base::Error(fmt::format("cannot make a socket: {}. Raise `ulimit -n`.", base::errno_text(errno)));
    }
    base::Descriptor parents_end(ends[0]), childs_end(ends[1]);
    const pid_t pid = fork();
    if (pid < 0) throw base::Error(fmt::format("cannot fork: {}. Raise `ulimit -u`.", base::errno_text(errno)));
    line = std::move(pid > 0 ? parents_end : childs_end);
    return pid;
}

}  // namespace mpisample::record::launch

// How a new program reaches the wrapper's shared memory without inheriting a descriptor.
//
// It first tries to open /proc/WRAPPER/fd/N, which needs no action from the wrapper. But the kernel allows that only to
// a process that may ptrace the wrapper, which rules out one in a new user namespace, and a container's own /proc does
// not list the wrapper at all. In those cases the agent connects to the wrapper's socket and is sent the descriptor.

#include "agent/process/channel_access.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "agent/process/own_memory.hpp"
#include "agent/process/process.hpp"
#include "agent/process/services.hpp"
#include "arch/system_call.hpp"
#include "channel/descriptor_message.hpp"
#include "channel/environment.hpp"

namespace mpisample::agent {
namespace {

/// The descriptor that the wrapper sends, or a negated errno.
long receive_channel_file(long socket) {
    constexpr timeval patience{5, 0};  // In case the wrapper has been stopped.
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
        system_call(SYS_setsockopt, socket, SOL_SOCKET, option, &patience, sizeof patience);
    const sockaddr_un address = channel::abstract_address(setting(channel::socket_setting));
    if (const long error = system_call(SYS_connect, socket, &address, sizeof address)) return error;
    channel::DescriptorMessage message;
    long size = -EINTR;
    while (size == -EINTR) size = system_call(SYS_recvmsg, socket, message.header(), MSG_CMSG_CLOEXEC);
    if (size <= 0) return size == 0 ? -EACCES : size;
    return message.descriptor() >= 0 ? message.descriptor() : -EMFILE;
}

std::uint64_t expected_token() {
    return std::strtoull(setting(channel::token_setting), nullptr, 10);
}

/// Returns a descriptor, or a negated errno: ECONNREFUSED if the wrapper's socket is not in this network namespace, and
/// EACCES if the wrapper sees us as another user.
long open_channel_file() {
    // Under a container's own /proc the path can lead to another process's file, which must not be opened, so compare
    // the inode first. Then use access(), which, unlike open(), ignores capabilities that the next exec will drop.
    const char* path = setting(channel::path_setting);
    if (channel::id_of_file(path).inode == expected_token() &&
        system_call(SYS_faccessat, AT_FDCWD, path, R_OK | W_OK) == 0) {
        const long fd = system_call(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        if (fd >= 0) return fd;
    }
    const long socket = system_call(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (socket < 0) return socket;
    const long fd = receive_channel_file(socket);
    system_call(SYS_close, socket);
    return fd;
}

/// Whether the agent's path still leads to the same file, readable and not mounted noexec. Otherwise the dynamic linker
/// would complain on the program's standard error, or load some other library.
bool library_can_be_loaded(const channel::Surroundings& wrapper) {
    const char* path = setting(channel::library_setting);
    struct statfs file_system {};
    return channel::id_of_file(path) == wrapper.library && system_call(SYS_faccessat, AT_FDCWD, path, R_OK) == 0 &&
           system_call(SYS_statfs, path, &file_system) == 0 && (file_system.f_flags & ST_NOEXEC) == 0;
}

/// Tells the wrapper of the obstacle, but only inside a container: elsewhere a program without the agent is normal.
void report(channel::Obstacle obstacle) {
    channel::Surroundings& wrapper = this_process.channel->surroundings;
    if (!std::ranges::equal(channel::container_marks, wrapper.marks, {}, channel::id_of_file))
        wrapper.obstacle = obstacle;
}

/// Reports an obstacle if it is not. On a kernel without pid namespaces the inode is 0 for the wrapper too, which is
/// fine.
bool is_pid_namespace_known(std::uint64_t inode) {
    const bool is_known = inode != 0 || this_process.channel->surroundings.pid_namespace == 0;
    if (!is_known) report(channel::Obstacle::no_proc);
    return is_known;
}

}  // namespace

channel::Channel* open_channel() {
    for (const std::string_view name :
         {channel::path_setting, channel::socket_setting, channel::token_setting, channel::library_setting}) {
        if (setting(name) == nullptr) return nullptr;
    }
    const long fd = open_channel_file();
    if (fd < 0) return nullptr;
    struct stat status {};
    system_call(SYS_fstat, fd, &status);
    const bool is_large_enough = static_cast<std::size_t>(status.st_size) >= sizeof(channel::Channel);
    channel::Channel* shared = is_large_enough ? map_channel(fd) : nullptr;
    system_call(SYS_close, fd);
    if (shared == nullptr) return nullptr;
    if (shared->magic != channel::magic || shared->token != expected_token() || shared->closed) {
        unmap(shared, sizeof *shared);
        return nullptr;
    }
    return shared;
}

std::uint64_t own_pid_namespace() {
    return channel::id_of_file("/proc/self/ns/pid").inode;
}

bool follow_into_pid_namespace() {
    if (this_process.channel == nullptr || system_call(SYS_getppid) == this_process.pid) return true;
    this_process.pid_namespace = own_pid_namespace();
    return is_pid_namespace_known(this_process.pid_namespace);
}

bool can_preload_into(channel::Verdict program) {
    using channel::Obstacle;
    using channel::Verdict;
    if (program != Verdict::takes_agent && program != Verdict::has_other_libc) return false;
    if (program == Verdict::has_other_libc || !library_can_be_loaded(this_process.channel->surroundings)) {
        report(program == Verdict::has_other_libc ? Obstacle::other_libc : Obstacle::library_hidden);
        return false;
    }
    if (!is_pid_namespace_known(own_pid_namespace())) return false;
    const long fd = open_channel_file();
    if (fd == -ECONNREFUSED) report(Obstacle::own_network);
    if (fd == -EACCES) report(Obstacle::other_user);
    if (fd >= 0) system_call(SYS_close, fd);
    return fd >= 0;
}

}  // namespace mpisample::agent

// How a new program gets at the wrapper's shared memory, without inheriting a descriptor.
//
// It opens /proc/WRAPPER/fd/N, for which it has to wait for nobody. But the kernel allows that only to a process that
// may trace the wrapper, which none in a new user namespace may, and a container's own /proc does not list the wrapper.
// From there it connects to a socket of the wrapper's, and is sent the descriptor.

#include "agent/channel_access.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "agent/own_memory.hpp"
#include "agent/process.hpp"
#include "agent/services.hpp"
#include "arch/system_call.hpp"
#include "channel/descriptor_message.hpp"
#include "channel/environment.hpp"

namespace mpisample::agent {
namespace {

/// The descriptor that the wrapper sends, or a negated errno.
long receive_channel_file(long socket) {
    constexpr timeval patience{5, 0};  // For a wrapper that has been stopped.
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

/// A descriptor, or a negated errno: ECONNREFUSED if the wrapper's socket is not in this network namespace, and
/// EACCES if the wrapper does not take us for its user.
long open_channel_file() {
    // Under a container's own /proc, the path can lead to a file of some other process, which must not be opened.
    // Unlike open, access does not count on the capabilities that a user will lose at the next exec.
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

/// Otherwise the dynamic linker would complain on the program's standard error, or load a stranger.
bool library_can_be_loaded(const channel::Surroundings& wrapper) {
    const char* path = setting(channel::library_setting);
    struct statfs file_system {};
    return channel::id_of_file(path) == wrapper.library && system_call(SYS_faccessat, AT_FDCWD, path, R_OK) == 0 &&
           system_call(SYS_statfs, path, &file_system) == 0 && (file_system.f_flags & ST_NOEXEC) == 0;
}

/// Outside a container, a program that gets no agent is nothing to speak of.
void report(channel::Obstacle obstacle) {
    channel::Surroundings& wrapper = this_process.channel->surroundings;
    if (!std::ranges::equal(channel::container_marks, wrapper.marks, {}, channel::id_of_file))
        wrapper.obstacle = obstacle;
}

/// If not, that is reported. A kernel without pid namespaces has no inode for the wrapper's either.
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

bool can_hand_on(channel::Verdict program) {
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

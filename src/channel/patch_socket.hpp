#pragma once

// Socket helpers for both ends of patch_protocol.hpp. They use only libc, since the agent has no C++ runtime.

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>

namespace mpisample::channel::patch {

inline bool send_all(int socket, const void* data, std::size_t size) {
    for (std::size_t done = 0; done < size;) {
        const ssize_t count = send(socket, static_cast<const char*>(data) + done, size - done, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR) return false;
        if (count > 0) done += count;
    }
    return true;
}

inline bool receive_all(int socket, void* data, std::size_t size) {
    for (std::size_t done = 0; done < size;) {
        const ssize_t count = recv(socket, static_cast<char*>(data) + done, size - done, 0);
        if (count == 0 || (count < 0 && errno != EINTR)) return false;
        if (count > 0) done += count;
    }
    return true;
}

/// Sets a timeout for every later send and receive, so that a stopped peer cannot block this end for ever.
inline void set_socket_timeout(int socket, time_t seconds) {
    const timeval patience{seconds, 0};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
}

/// The peer's credentials, translated into the caller's namespaces. If they cannot be had, the uid is -1.
inline ucred peer_of(int socket) {
    ucred peer{0, static_cast<uid_t>(-1), static_cast<gid_t>(-1)};
    socklen_t size = sizeof peer;
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    return peer;
}

/// Both ends must check this: anyone can reach an abstract socket, and a plan is code that the program will run.
inline bool peer_is_same_user(int socket) {
    return peer_of(socket).uid == geteuid();
}

}  // namespace mpisample::channel::patch

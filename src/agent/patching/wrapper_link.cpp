#include "agent/patching/wrapper_link.hpp"

#include <pthread.h>

#include <atomic>
#include <cstring>

#include "agent/process/services.hpp"
#include "channel/patch_protocol.hpp"
#include "channel/patch_socket.hpp"

namespace mpisample::agent::patching {
namespace {

/// After one timeout the agent stops asking, so that a stopped wrapper does not cost a wait for each library.
constinit std::atomic<bool> wrapper_timed_out = false;

int connect_to_wrapper() {
    constexpr time_t longest_planning_s = 120;
    const char* name = setting(channel::patch::socket_variable);
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    if (wrapper_timed_out || name == nullptr || std::strlen(name) >= sizeof address.sun_path) return -1;
    std::memcpy(address.sun_path + 1, name, std::strlen(name));
    const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + std::strlen(name));

    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0) return -1;
    channel::patch::set_socket_timeout(fd, longest_planning_s);
    if (::connect(fd, reinterpret_cast<const sockaddr*>(&address), size) == 0 && channel::patch::peer_is_same_user(fd))
        return fd;
    close(fd);
    return -1;
}

}  // namespace

WrapperLink::WrapperLink() {
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
    socket_ = connect_to_wrapper();
}

WrapperLink::~WrapperLink() {
    if (socket_ >= 0) close(socket_);
    pthread_setcancelstate(cancel_state_, nullptr);
}

bool WrapperLink::is_offered() {
    return setting(channel::patch::socket_variable) != nullptr;
}

bool WrapperLink::send(const void* data, std::size_t size) const {
    return socket_ >= 0 && channel::patch::send_all(socket_, data, size);
}

bool WrapperLink::receive(void* data, std::size_t size) const {
    errno = 0;
    if (socket_ >= 0 && channel::patch::receive_all(socket_, data, size)) return true;
    if (errno == EAGAIN) wrapper_timed_out = true;
    return false;
}

}  // namespace mpisample::agent::patching

#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cstddef>
#include <string_view>

namespace mpisample::channel {

/// The address of a socket in the abstract namespace, which needs no file that both ends can see. See unix(7).
inline sockaddr_un abstract_address(std::string_view name) {
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    std::copy_n(name.begin(), std::min(name.size(), sizeof address.sun_path - 1), address.sun_path + 1);
    return address;
}

/// One byte with one descriptor attached, for sendmsg and recvmsg. See cmsg(3).
class DescriptorMessage {
public:
    explicit DescriptorMessage(int descriptor = -1) {
        header_.msg_iov = &data_;
        header_.msg_iovlen = 1;
        header_.msg_control = control_;
        header_.msg_controllen = sizeof control_;
        cmsghdr* const attachment = CMSG_FIRSTHDR(&header_);
        attachment->cmsg_len = CMSG_LEN(sizeof descriptor);
        attachment->cmsg_level = SOL_SOCKET;
        attachment->cmsg_type = SCM_RIGHTS;
        __builtin_memcpy(control_ + CMSG_LEN(0), &descriptor, sizeof descriptor);
    }
    DescriptorMessage(const DescriptorMessage&) = delete;
    DescriptorMessage& operator=(const DescriptorMessage&) = delete;

    msghdr* header() { return &header_; }

    /// It is still -1 after a recvmsg that brought none.
    int descriptor() const {
        int result = -1;
        __builtin_memcpy(&result, control_ + CMSG_LEN(0), sizeof result);
        return result;
    }

private:
    char byte_ = 0;
    iovec data_{&byte_, 1};
    alignas(cmsghdr) char control_[CMSG_SPACE(sizeof(int))] = {};
    msghdr header_{};
};

}  // namespace mpisample::channel

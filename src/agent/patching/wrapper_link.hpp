#pragma once

#include <cstddef>

namespace mpisample::agent::patching {

/// One connection to the wrapper's patch service. Every call fails at once if the wrapper is gone.
class WrapperLink {
public:
    WrapperLink();
    WrapperLink(const WrapperLink&) = delete;
    WrapperLink& operator=(const WrapperLink&) = delete;
    ~WrapperLink();

    /// Whether the wrapper has anything to patch.
    static bool is_offered();

    bool send(const void* data, std::size_t size) const;
    bool receive(void* data, std::size_t size) const;

    template <typename Message>
    bool send(const Message& message) const {
        return send(&message, sizeof message);
    }

private:
    int socket_ = -1;
    int cancel_state_ = 0;
};

}  // namespace mpisample::agent::patching

#pragma once

#include <utility>

#include "agent/calls/tracing.hpp"
#include "format/mpi_events.hpp"

namespace mpisample::agent_mpi {

namespace tracing = agent::tracing;

/// Gathers the items of a thread's open call, so that the tracer usually gets them in one piece.
class PayloadBuffer {
public:
    template <typename Item>
    void add(tracing::Call call, const Item& item) {
        if (size_ + format::mpi::max_encoded_size > sizeof bytes_) hand_over(call);
        size_ += format::mpi::encode(item, bytes_ + size_);
    }

    /// False if the items will not reach the file.
    [[gnu::noinline]] bool hand_over(tracing::Call call) {
        return tracing::attach(call, bytes_, std::exchange(size_, 0));
    }

    void end_call(tracing::Call call) {
        if (size_ == 0) return tracing::leave(call);
        tracing::leave(call, bytes_, std::exchange(size_, 0));
    }

private:
    std::size_t size_ = 0;
    std::uint8_t bytes_[256] = {};
};

inline constinit thread_local PayloadBuffer thread_payload;

}  // namespace mpisample::agent_mpi

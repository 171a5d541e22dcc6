#pragma once

#include "model/profile.hpp"

namespace mpisample::model {

class OrderedCallVisitor {
public:
    virtual ~OrderedCallVisitor() = default;

    /// Both arguments stay valid until the next begin_thread(). `thread.calls` is empty: the calls come through add().
    virtual void begin_thread(const RankTrace& trace, const ThreadTrace& thread) = 0;

    /// Return false to skip the rest of this thread.
    virtual bool add(const TracedCall& call, std::span<const std::uint8_t> payload) = 0;
};

/// Gives a rank's chosen calls thread by thread, in the order and form of ThreadTrace::calls. It reads the file
/// several times, and holds only a small part of a long timeline.
void read_calls_in_order(const Profile& profile, std::size_t rank_index, OrderedCallVisitor& visitor);

}  // namespace mpisample::model

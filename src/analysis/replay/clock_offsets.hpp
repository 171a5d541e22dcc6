#pragma once

// Finds how far the clocks of two hosts differ, from the messages between them alone.
//
// A message is not received before it is sent. So its slack, the receiver's end less the sender's start on their own
// clocks, is the offset plus a transit time that is never negative. The least slack in each direction bounds the offset
// from one side. Clocks drift, so a message says less the further away in time it is.
//
// The offset is settled where the two bounds are closest. Their middle would be wrong if one side is always late: its
// own receives then end long after their messages came. A receive that waited, though, ends one transit after the send
// began. So we take the bound of the longer receive, and the shortest of all receives as the transit. From there the
// offset is followed through the run. It keeps to a bound that is within the reach of drift, and else stays as it was.

#include <cstdint>
#include <map>
#include <vector>

namespace mpisample::analysis {

class ClockOffsets {
public:
    /// A moment on a host's own clock.
    struct Moment {
        std::uint32_t host = 0;
        std::int64_t time_ns = 0;
    };

    /// `receive_ns` and `send_ns` are the lengths of the calls that ended the two operations. The receiving call had so
    /// many `partners`, of which it need have waited for only one.
    void add_message(Moment sent, Moment received, std::int64_t receive_ns, std::int64_t send_ns,
                     std::uint32_t partners);

    /// After the last message.
    void settle();

    /// What to add to a time of `from` to have it on the clock of `to`, at about these moments. Hosts without messages
    /// between them are taken to agree.
    std::int64_t offset_ns(Moment from, Moment to) const;

private:
    struct Message {
        std::int64_t time_ns = 0;  ///< On the lower host.
        std::int64_t slack_ns = 0;
        std::int64_t offset_ns = 0;  ///< From the lower host to the higher.
        float receive_ns = 0, send_ns = 0;
        std::uint32_t partners = 1;
        bool goes_up = false;
    };

    /// What the messages allow at one moment.
    struct Range {
        double lowest_ns = 0, highest_ns = 0;
        double likeliest_ns = 0;
    };

    static std::vector<Range> find_ranges(const std::vector<Message>& messages);
    static void settle(std::vector<Message>& messages);

    std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<Message>> pairs_;
};

}  // namespace mpisample::analysis

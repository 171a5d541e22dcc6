#pragma once

// Estimates the offset between the clocks of two hosts from the messages between them. Nothing else is available, since
// the ranks exchange no messages for the profiler.
//
// A message cannot be received before it is sent. Call its *slack* the end of the receive less the start of the send,
// each on its own host's clock. With offset = clock of B - clock of A, and a transit time that is never negative,
//
//     slack of a message from A to B = transit + offset,   so offset <=  slack
//     slack of a message from B to A = transit - offset,   so offset >= -slack
//
// The least slack in each direction thus bounds the offset from one side. Clocks drift, so a bound is loosened by
// `fastest_drift` times its distance in time.
//
// The offset is first fixed at the moment where the two bounds are closest. Taking their middle would be wrong if one
// side is always late, since its receives then end long after their messages came. A receive that had to wait, though,
// ends one transit after the send began. So we take the bound whose receive lasted longer, and correct it by the
// shortest of all receives as an estimate of the transit. From that moment the offset is tracked forwards and backwards
// through the run. It moves to a bound whenever drift could have taken it there, and otherwise stays.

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

    /// `receive_ns` and `send_ns` are the durations of the calls that completed the receive and the send. `partners` is
    /// how many messages the receiving call completed. It may have waited for only one of them, so its duration says
    /// less the more there are.
    void add_message(Moment sent, Moment received, std::int64_t receive_ns, std::int64_t send_ns,
                     std::uint32_t partners);

    /// Computes the offsets. Call it after the last add_message().
    void settle();

    /// What to add to a time of `from` to have it on the clock of `to`, at about these moments. Hosts without messages
    /// between them are taken to agree.
    std::int64_t offset_ns(Moment from, Moment to) const;

private:
    struct Message {
        std::int64_t time_ns = 0;  ///< On the clock of the host with the lower number.
        std::int64_t slack_ns = 0;
        std::int64_t offset_ns = 0;  ///< The result: the higher host's clock less the lower's, at this time.
        float receive_ns = 0, send_ns = 0;
        std::uint32_t partners = 1;
        bool is_from_lower = false;
    };

    /// The offsets that the messages allow at one moment.
    struct Range {
        double lowest_ns = 0, highest_ns = 0;
        double likeliest_ns = 0;
    };

    static std::vector<Range> find_ranges(const std::vector<Message>& messages);
    static void settle(std::vector<Message>& messages);

    std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<Message>> pairs_;
};

}  // namespace mpisample::analysis

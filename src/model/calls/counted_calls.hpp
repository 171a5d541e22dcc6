#pragma once

// The exact counts of one rank's MPI calls, with names.

#include <map>
#include <string>
#include <vector>

#include "format/mpi_counts.hpp"
#include "format/mpi_events.hpp"
#include "symbols/symbolizer.hpp"

namespace mpisample::model {

/// One for each address, and the same in all ranks. They last as long as the profile.
using CodePlaces = std::vector<const symbols::Chain*>;

/// `caller (file:line)`, or as much of that as is known.
std::string site_text(const symbols::Frame& frame);

struct CountedCalls {
    std::string call;
    CodePlaces callers;  ///< Innermost first.
    std::uint32_t site_key = 0;
    std::uint32_t size_class = format::no_size_class;
    format::Tallies<format::CallField> tallies{};  ///< The time is in nanoseconds.
    std::vector<CodePlaces> probes{};              ///< What some of the calls have passed in MPI, outermost first.
};

/// Of the chosen threads, and of the whole run.
struct RankCounts {
    std::string library;  ///< How the MPI names itself.
    std::vector<CountedCalls> calls;
    std::map<format::PeerRange, format::Tallies<format::PeerField>> peers;
    std::map<std::uint32_t, format::Tallies<format::MessageField>> sent_sizes;
    std::uint64_t uncounted = 0;
    std::int64_t until_ns = 0;  ///< A running or killed rank's counts end before its samples do.
};

/// How many messages a rank has sent and received, as far as its timeline shows. Each list is in order of time, and
/// leaves out steps that add little.
struct MessageFlow {
    /// By `time_ns` there have been at least so many.
    struct Step {
        std::int64_t time_ns = 0;
        std::uint64_t count = 0;
        std::int64_t since_ns = 0;                       ///< Those that it adds came after this, but for a few dozen.
        std::uint32_t site_key = 0, other_site_key = 0;  ///< Two sites of those sends; the same if only one was seen.
    };

    /// How many receives a thread had posted and not cancelled when a call began, and when it ended. These are exact.
    struct Moment {
        std::int64_t start_ns = 0, end_ns = 0;
        std::uint64_t posted_before = 0, posted = 0;
    };

    /// How many messages of a peer the steps may be behind.
    static constexpr std::uint64_t least_step = 16, most_untold = least_step + format::mpi::fewest_skipped_told;

    using StepsByPeer = std::map<std::uint32_t, std::vector<Step>>;

    StepsByPeer sent, received;
    std::vector<Moment> moments;
};

}  // namespace mpisample::model

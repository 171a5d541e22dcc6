#pragma once

// The exact counts of one rank's MPI calls, with names.

#include <map>
#include <string>
#include <vector>

#include "format/mpi_counts.hpp"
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
    /// By then there have been at least so many.
    struct Step {
        std::int64_t time_ns = 0;
        std::uint64_t count = 0;
        std::uint32_t site_key = 0;  ///< Of one of the last sends.
    };

    /// These two are exact for the thread that has made the call.
    struct Moment {
        std::int64_t time_ns = 0;
        std::uint64_t posted = 0, open = 0;  ///< Receives so far, and those of them that are not known to have ended.
    };

    std::map<std::uint32_t, std::vector<Step>> sent, received;  ///< By peer.
    std::vector<Moment> moments;
};

}  // namespace mpisample::model

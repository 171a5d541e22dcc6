#pragma once

// The exact counts of one rank's MPI calls, with names.

#include <map>
#include <string>
#include <vector>

#include "format/mpi_counts.hpp"
#include "format/mpi_events.hpp"
#include "symbols/symbolizer.hpp"

namespace mpisample::model {

/// A list of code addresses, each as its chain of inlined frames. Equal addresses have the same pointer in all ranks,
/// which stays valid as long as the profile.
using CodePlaces = std::vector<const symbols::Chain*>;

/// `caller (file:line)`, or as much of that as is known.
std::string site_text(const std::string& caller, const std::string& file, std::uint32_t line);

struct CountedCalls {
    std::string call;
    CodePlaces callers;  ///< Innermost first.
    std::uint32_t site_key = 0;
    std::uint32_t size_class = format::no_size_class;
    format::Tallies<format::CallField> tallies{};  ///< The time is in nanoseconds.

    /// For a few of the calls, the places inside MPI that each went through, outermost first.
    std::vector<CodePlaces> probes{};
};

/// Covers the chosen threads over the whole run: counts have no times, so --from and --to do not apply.
struct RankCounts {
    std::string library;  ///< How the MPI names itself.
    std::vector<CountedCalls> calls;
    std::map<format::PeerRange, format::Tallies<format::PeerField>> peers;
    std::map<std::uint32_t, format::Tallies<format::MessageField>> sent_sizes;
    std::uint64_t uncounted = 0;
    std::int64_t until_ns = 0;  ///< A running or killed rank's counts end before its samples do.
};

/// How many messages a rank has sent and received over time, as far as its timeline shows. Each list is a step function
/// in order of time. To keep it short, a step is added only once the count has grown by `least_step`.
struct MessageFlow {
    /// By `time_ns` there have been at least `count` messages.
    struct Step {
        std::int64_t time_ns = 0;
        std::uint64_t count = 0;
        std::int64_t since_ns = 0;  ///< All but a few dozen of the step's new messages came after this.

        /// Two call sites of the new sends; equal if only one was seen.
        std::uint32_t site_key = 0, other_site_key = 0;
    };

    /// How many receives a thread had posted and not cancelled when a call began, and when it ended. These are exact.
    struct Moment {
        std::int64_t start_ns = 0, end_ns = 0;
        std::uint64_t posted_before = 0, posted = 0;
    };

    /// The smallest step, and the most by which a peer's steps can lag behind its true count.
    static constexpr std::uint64_t least_step = 16, most_untold = least_step + format::mpi::fewest_skipped_told;

    using StepsByPeer = std::map<std::uint32_t, std::vector<Step>>;

    StepsByPeer sent, received;
    std::vector<Moment> moments;
};

}  // namespace mpisample::model

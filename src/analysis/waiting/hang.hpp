#pragma once

// Where each rank stands at the end of the recording, and what keeps the job from going on.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/mpi_state/mpi_state.hpp"
#include "analysis/waiting/freshness.hpp"

namespace mpisample::analysis {

struct Stand {
    std::string call;      ///< Empty outside MPI.
    std::string function;  ///< The program's innermost one.
    std::int64_t since_ns = 0;
    std::optional<std::int64_t> tag;
    std::size_t waits_for = 0;  ///< In Hang::rank_sets.
    bool any_source = false;    ///< Any of those would do.
    bool is_exact = false;      ///< It needs every one of them. Of several requests, some may have ended.
    bool has_ended = false;
    bool is_unknown = false;  ///< Its file stops at `since_ns`, long before the others'.
    bool is_stuck = false;    ///< Long in one call, and not behind a rank that still gets on.
};

struct Hang {
    bool hung = false;
    std::int64_t since_ns = 0;
    Freshness freshness;
    std::vector<Stand> stands;                          ///< One for each of Profile::ranks.
    std::vector<std::vector<std::uint32_t>> rank_sets;  ///< Sorted world ranks. The first is empty.
    std::vector<std::size_t> cycle;                     ///< In Profile::ranks: each waits for the next.
    std::vector<std::size_t> roots;  ///< Stuck ranks wait for these, which wait for nobody that is known.
};

bool has_ended_well(const model::Rank& rank);

/// Throws base::Error if the run's event is not time.
Hang find_hang(const Profile& profile, const MpiStacks& mpi);

}  // namespace mpisample::analysis

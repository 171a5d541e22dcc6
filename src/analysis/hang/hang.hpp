#pragma once

// Where each rank stands at the end of the recording, and what keeps the job from going on.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/hang/freshness.hpp"
#include "analysis/mpi_state/mpi_state.hpp"

namespace mpisample::analysis {

struct Stand {
    enum class Operation : std::uint8_t { none, send, receive, collective, one_sided };

    std::string call;      ///< Empty outside MPI.
    std::string gpu_call;  ///< Empty outside a GPU's software.
    std::string function;  ///< The program's innermost one.
    std::string file;      ///< With `line`, where the profile has them.
    std::uint32_t line = 0;
    std::int64_t since_ns = 0;
    Operation operation = Operation::none;
    std::optional<std::int64_t> tag;
    std::size_t waits_for = 0;  ///< In Hang::rank_sets.
    bool any_source = false;
    bool needs_all = false;  ///< It needs every one of them. Otherwise it needs at least one.
    bool is_polling = false;
    bool is_between_polls = false;    ///< No sample has hit a poll, so `function` is what ran beside them.
    bool has_working_thread = false;  ///< Another of its threads is at work, or in MPI.
    bool has_ended = false;           ///< Well, or by its death.
    bool has_died = false;
    bool is_unknown = false;  ///< Its file stops at `since_ns`, long before the others'.
    bool is_stuck = false;    ///< Long in one call, and not behind a rank that still gets on.
};

struct Hang {
    bool hung = false;
    bool went_on = false;  ///< Ranks stood still at the chosen moment, and the recording shows that they got further.
    std::int64_t since_ns = 0;
    Freshness freshness;
    std::vector<Stand> stands;                          ///< One for each of Profile::ranks.
    std::vector<std::vector<std::uint32_t>> rank_sets;  ///< Sorted world ranks. The first is empty.
    std::vector<std::size_t> cycle;                     ///< In Profile::ranks: each is proven to wait for the next.
    std::vector<std::size_t> roots;   ///< Stuck ranks wait for these, which wait for nobody that is known.
    std::optional<std::size_t> died;  ///< The first rank to fail, unless the job was ended from outside.
};

bool has_ended_well(const model::Rank& rank);

/// Throws base::Error if the run's event is not time.
Hang find_hang(const Profile& profile, const MpiStacks& mpi);

}  // namespace mpisample::analysis

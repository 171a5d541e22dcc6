#pragma once

// Diagnoses a hang: where each rank is at the end of the recording, and what keeps the job from going on.
// docs/waiting.md explains the verdicts.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/hang/freshness.hpp"
#include "analysis/mpi_state/mpi_state.hpp"

namespace mpisample::analysis {

/// Where one rank is, and whom it waits for.
struct RankPosition {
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
    bool needs_all = false;  ///< It needs every rank of that set. Otherwise it needs at least one.
    bool is_polling = false;
    bool is_between_polls = false;    ///< No sample has hit a poll, so `function` is what ran between the polls.
    bool has_working_thread = false;  ///< Another of its threads is at work, or in MPI.
    bool has_ended = false;           ///< It has exited successfully, or is the rank that died.
    bool has_died = false;
    bool is_unknown = false;  ///< Its file stops at `since_ns`, long before the others'.
    bool is_stuck = false;    ///< It has been in one call for long, and waits for no rank that still makes progress.
};

struct Hang {
    bool hung = false;
    bool went_on = false;  ///< Ranks stood still at the chosen moment, and the recording shows that they got further.
    std::int64_t since_ns = 0;
    Freshness freshness;
    std::vector<RankPosition> positions;                ///< One for each of Profile::ranks.
    std::vector<std::vector<std::uint32_t>> rank_sets;  ///< Sorted world ranks. The first is empty.
    std::vector<std::size_t> cycle;                     ///< In Profile::ranks: each is proven to wait for the next.
    std::vector<std::size_t> roots;   ///< The ranks that stuck ranks wait for, and that wait for no known rank.
    std::optional<std::size_t> died;  ///< The first rank to fail, unless the job was ended from outside.
};

bool has_ended_well(const model::Rank& rank);

/// Throws base::Error if the run's event is not time.
Hang find_hang(const Profile& profile, const MpiStacks& mpi);

}  // namespace mpisample::analysis

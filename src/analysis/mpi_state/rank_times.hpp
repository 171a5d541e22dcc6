#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "analysis/mpi_state/mpi_state.hpp"

namespace mpisample::analysis {

/// A weight for each State.
struct StateWeights : std::array<std::uint64_t, state_count> {
    std::uint64_t& of(State state) { return (*this)[index_of(state)]; }
    std::uint64_t of(State state) const { return (*this)[index_of(state)]; }
    std::uint64_t total() const;
    std::uint64_t in_mpi() const;
    std::uint64_t in_gpu() const { return of(State::gpu_wait) + of(State::gpu_launch) + of(State::gpu_other); }
    void operator+=(const StateWeights& other);
};

/// A correction by the replay: this share of one MPI function's samples in state `from` counts as state `to`.
struct StateCorrection {
    static constexpr std::uint32_t outside_mpi = UINT32_MAX;

    std::uint32_t call = outside_mpi;
    State from = State::unknown, to = State::unknown;
    double share = 0;
};

/// How one rank spent its time. Only one thread *stands for the rank*, so that the weights add up to its elapsed time.
/// That is the main thread of its principal process (see model/principals.hpp). If the main thread only sleeps, it is
/// the thread that spends most time in MPI.
struct RankTimes {
    StateWeights states{};
    std::uint64_t preempted = 0;            ///< Part of `states`: ready to run, but without a CPU.
    std::uint64_t system = 0;               ///< Part of `states`: in the kernel.
    std::uint64_t start_and_end = 0;        ///< Part of State::mpi_other: MPI_Init and MPI_Finalize.
    std::uint64_t finalizing = 0;           ///< In MPI_Finalize, with the wait for the last rank.
    std::uint64_t preempted_at_work = 0;    ///< Part of `preempted`: outside MPI.
    std::uint64_t waiting_outside_mpi = 0;  ///< Part of State::mpi_wait that the rules take for I/O, sleep or compute.
    std::uint64_t gpu_wait_of_others = 0;   ///< Of the rank's other threads together.
    std::map<std::uint32_t, StateWeights> calls{};  ///< By MpiStacks::call_number(): their parts of `states`.
    std::vector<StateCorrection> restated{};        ///< How `states` differs from what the rules give.
    std::optional<format::ThreadId> mpi_thread{};   ///< Replaces the main thread, if that only sleeps.

    /// Whether the count is of the thread that stands for the rank.
    bool is_rank_thread(const Count& count) const {
        return mpi_thread ? count.thread == *mpi_thread : count.main_thread && count.principal;
    }
};

/// Of all these ranks' time, the share in which they lacked a CPU.
double preempted_share(std::span<const RankTimes> ranks);

bool is_in_finalize(const MpiStacks& mpi, StackId stack);

/// From RankReader::counts().
RankTimes measure_rank(const MpiStacks& mpi, std::span<const Count> counts);

/// One for each of Profile::ranks.
std::vector<RankTimes> measure_ranks(const Profile& profile, const MpiStacks& mpi);

}  // namespace mpisample::analysis

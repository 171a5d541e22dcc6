#pragma once

// A *burden* is a kind of time within one rank for which a remedy is known, such as page faults or a reference BLAS.
// This classifies the samples by burden, for the detectors in in_ranks.cpp. Each sample has at most one.

#include <array>
#include <string_view>
#include <vector>

#include "analysis/loops/loops.hpp"
#include "analysis/mpi_state/rank_times.hpp"

namespace mpisample::analysis {

enum class Burden : std::uint8_t {
    none,
    page_faults,  ///< Includes the system calls that map and unmap memory.
    system_calls,
    garbage_collection,
    io,
    slow_library,
    scalar_loop,
    launching,
};
constexpr std::size_t burden_count = 8;

/// In periods.
struct RankBurdens {
    struct Part {
        std::uint64_t leader = 0;         ///< Of the thread that stands for the rank: see RankTimes.
        std::uint64_t busiest_other = 0;  ///< The most of any one other thread.
        std::uint64_t all = 0;
    };

    std::array<Part, burden_count> parts{};
    std::uint64_t held_up = 0;  ///< The leader's time without a CPU, or waiting in MPI or OpenMP.

    const Part& of(Burden burden) const { return parts[static_cast<std::size_t>(burden)]; }
};

/// It must not outlive its arguments.
class Burdens {
public:
    Burdens(const Profile& profile, const MpiStacks& mpi);

    Burden of(const Count& count) const;

    /// What a count's burden is about: the system call, the GPU call, the file or the library. Empty for a page fault,
    /// and where it is not known.
    std::string_view subject(const Count& count) const;

    /// The stack without the frames of a BLAS or LAPACK at its inner end.
    StackId caller_of_library(StackId stack) const;

    /// Several threads may ask at once.
    RankBurdens measure(std::span<const Count> counts, const RankTimes& times) const;

    /// The loop whose samples have Burden::scalar_loop, with its source place. Null if there is none.
    const Loop* scalar_loop() const { return hot_.loops.empty() ? nullptr : &hot_.loops.front(); }
    unsigned cpu_vector_bits() const { return hot_.cpu_vector_bits; }

private:
    enum class Kernel : std::uint8_t { outside, unknown, call, fault };
    struct Facts {
        Burden of_code = Burden::none;  ///< The burden of samples that run in its user code.
        Burden of_call = Burden::system_calls;
        Kernel kernel = Kernel::outside;  ///< What its kernel frames show.
        StackId user_part = root_stack;   ///< The stack without its kernel frames.
    };

    const Frame& frame(StackId stack) const { return profile_.frames[profile_.stacks[stack].frame]; }
    bool is_page_fault(const Count& count) const;
    void classify_stacks();
    void mark_reference_routines();
    void mark_callers_of_kernel();
    void mark_scalar_loops();

    const Profile& profile_;
    const MpiStacks& mpi_;
    std::vector<Facts> stacks_;
    HotLoops hot_;
};

}  // namespace mpisample::analysis

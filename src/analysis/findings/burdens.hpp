#pragma once

// Time within a rank that has a known remedy. Each sample bears at most one burden.

#include <array>
#include <string_view>
#include <vector>

#include "analysis/loops/loops.hpp"
#include "analysis/mpi_state/rank_times.hpp"

namespace mpisample::analysis {

enum class Burden : std::uint8_t {
    none,
    page_faults,  ///< With the system calls that get and give back memory.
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
        std::uint64_t leader = 0;         ///< Of the thread that stands for the rank.
        std::uint64_t busiest_other = 0;  ///< Of the other thread that has most.
        std::uint64_t all = 0;
    };

    std::array<Part, burden_count> parts{};
    std::uint64_t held_up = 0;  ///< The leader lacked a CPU, or waited in MPI or OpenMP.

    const Part& of(Burden burden) const { return parts[static_cast<std::size_t>(burden)]; }
};

/// It lasts as long as its arguments.
class Burdens {
public:
    Burdens(const Profile& profile, const MpiStacks& mpi);

    Burden of(const Count& count) const;

    /// The call, file or library that a count with a burden is in. Empty for a page fault, and where none is
    /// known.
    std::string_view subject(const Count& count) const;

    /// The stack without the frames of a BLAS or LAPACK at its inner end.
    StackId caller_of_library(StackId stack) const;

    /// Several threads may ask at once.
    RankBurdens measure(std::span<const Count> counts, const RankTimes& times) const;

    /// The hottest of those whose samples bear Burden::scalar_loop, with its place. Null if there is none.
    const Loop* scalar_loop() const { return hot_.loops.empty() ? nullptr : &hot_.loops.front(); }
    unsigned cpu_vector_bits() const { return hot_.cpu_vector_bits; }

private:
    enum class Kernel : std::uint8_t { outside, unknown, call, fault };
    struct Facts {
        Burden of_code = Burden::none;  ///< What its running samples bear.
        Burden of_call = Burden::system_calls;
        Kernel kernel = Kernel::outside;  ///< What its kernel frames show.
        StackId user_part = root_stack;   ///< Without those.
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

#pragma once

// The hot loops, from the instructions that were sampled. docs/findings.md has the method. Weights are in periods,
// summed over ranks and threads.

#include <map>
#include <string>
#include <vector>

#include "analysis/mpi_state/mpi_state.hpp"
#include "model/sampled_code.hpp"

namespace mpisample::analysis {

struct SourcePlace {
    std::string function, file;
    std::uint32_t line = 0;
};

/// All its figures leave out the loops inside it.
struct Loop {
    std::size_t code = 0;  ///< In HotLoops::codes.
    std::vector<std::uint64_t> addresses{};
    std::uint64_t latch = 0;  ///< The address of the branch that closes it.
    std::uint32_t depth = 1;
    bool is_innermost = true;

    std::uint64_t self = 0, callees = 0;
    std::uint64_t at_divisions = 0, at_loads = 0;  ///< Parts of `self`.
    std::vector<StackId> stacks{};

    unsigned vector_bits = 0;  ///< 0 for scalar code.
    std::string vector_name{};
    bool has_scalar_floats = false;
    bool may_be_memory_bound = false;

    /// It runs straight through arrays of floating-point numbers, with no call, no branch, no indirect index, and no
    /// element that depends on the one before. A compiler could vectorise such a loop.
    bool is_plain_sweep = false;

    SourcePlace place{};  ///< After name_loops().
};

struct SampledInstruction {
    std::uint64_t address = 0;
    std::string text;
    std::uint64_t self = 0, callees = 0;
    std::uint32_t depth = 0;  ///< The number of loops around it.
};

struct HotCode {
    format::Module module;
    std::vector<SampledInstruction> instructions;
};

struct HotLoops {
    std::vector<HotCode> codes;
    std::vector<Loop> loops;  ///< The hottest first.

    /// By module's path: why its code could not be read, where that matters.
    std::map<std::string, std::string> unread;

    unsigned cpu_vector_bits = 0;  ///< 0 if the run does not say.
};

/// Finds the loops in the functions that have at least `least` weight in the stacks that are `wanted`.
HotLoops find_loops(const Profile& profile, std::uint64_t least, const std::function<bool(StackId)>& wanted);

/// Gives each loop its place. That reads the debug information of their modules.
void name_loops(const Profile& profile, HotLoops& hot);

}  // namespace mpisample::analysis

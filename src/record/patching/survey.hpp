#pragma once

// One pass over a module's code, to learn every way in which control reaches the start of each function.

#include <cstdint>
#include <vector>

#include "arch/instruction.hpp"
#include "record/patching/functions.hpp"

namespace mpisample::patch {

using arch::Instruction;

/// The most bytes that are ever displaced. Nothing is noted about jumps to later ones.
constexpr std::uint64_t max_displaced = 192;

/// A direct jump within one function.
struct InnerJump {
    std::uint64_t source_end = 0;
    std::uint64_t target = 0;
};

struct Findings {
    std::vector<InnerJump> early_jumps;

    /// The lowest address after the first that other code, a jump table or a pointer leads to.
    std::uint64_t first_side_entry = UINT64_MAX;

    bool is_called = false;
    bool is_pointed_at = false;

    /// It is reached from the middle of another function in a way that no call is, or it jumps back into one.
    bool looks_like_a_part = false;

    bool is_undecodable = false;
    bool has_indirect_jump = false;

    /// It reads its return address, or jumps to a function that does, as dlopen and setjmp do.
    bool needs_its_caller = false;
};

/// The findings for each of `functions`, from the code of those for which `is_read` is set.
std::vector<Findings> survey(const elf::Image& image, const unwind::FrameTables* tables,
                             const std::vector<Function>& functions, const std::vector<bool>& is_read);

}  // namespace mpisample::patch

#pragma once

// Finds every way in which control can reach the first bytes of each function, which a patch would overwrite.
//
// It makes one linear pass over the module's code and relocations, and notes direct calls and jumps, addresses that are
// taken, and the targets of jump tables. Where it has to guess, it assumes more entries rather than fewer, so that a
// wrong guess only leaves a function unpatched.

#include <cstdint>
#include <vector>

#include "arch/instruction.hpp"
#include "record/patching/functions.hpp"

namespace mpisample::record::patching {

using arch::Instruction;

/// At most this many bytes of a function are displaced, so jumps to later ones need not be noted.
constexpr std::uint64_t max_displaced = 192;

/// A direct jump within one function.
struct InnerJump {
    std::uint64_t source_end = 0;
    std::uint64_t target = 0;
};

struct Findings {
    std::vector<InnerJump> early_jumps;

    /// The lowest address inside the function, other than its start, that other code, a jump table or a pointer leads
    /// to.
    std::uint64_t first_side_entry = UINT64_MAX;

    bool is_called = false;
    bool is_pointed_at = false;

    /// It may be a split-off part of another function: it is entered in a way that no call is, as by a conditional
    /// jump, or it jumps into the middle of another.
    bool looks_like_a_part = false;

    bool is_undecodable = false;
    bool has_indirect_jump = false;

    /// It reads its own return address, or tail-calls a function that does, such as dlopen or setjmp.
    bool needs_its_caller = false;
};

/// The findings for each of `functions`, from the code of those for which `is_read` is set.
std::vector<Findings> survey(const elf::Image& image, const unwind::FrameTables* tables,
                             const std::vector<Function>& functions, const std::vector<bool>& is_read);

}  // namespace mpisample::record::patching

#pragma once

#include <cstdint>
#include <vector>

#include "arch/instruction.hpp"
#include "channel/patch_protocol.hpp"
#include "record/patching/survey.hpp"

namespace mpisample::record::patching {

using namespace channel::patch;

/// The instructions at a function's start that the patch's jump overwrites, and that therefore move to its stub. Or the
/// reason why the function cannot be patched.
struct Displacement {
    Reason refusal = Reason::none;
    std::vector<Instruction> instructions;
    base::Bytes original;  ///< Their bytes, and any padding that the jump covers.
};

/// `code` runs from the function's start to the next function's, or to the end of the segment.
Displacement displace(const Function& function, const Findings& findings, base::Bytes code, bool has_landing_pads);

}  // namespace mpisample::record::patching

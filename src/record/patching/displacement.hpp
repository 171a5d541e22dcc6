#pragma once

#include <cstdint>
#include <vector>

#include "arch/instruction.hpp"
#include "channel/patch_protocol.hpp"
#include "record/patching/survey.hpp"

namespace mpisample::patch {

/// The instructions that move to a stub to make room for the jump, or the reason why none can.
struct Displacement {
    Reason refusal = Reason::none;
    std::vector<Instruction> instructions;
    base::Bytes original;  ///< Their bytes, and any padding that the jump covers.
};

/// `code` runs from the function's start to the next function's, or to the end of the segment.
Displacement displace(const Function& function, const Findings& findings, base::Bytes code, bool has_landing_pads);

}  // namespace mpisample::patch

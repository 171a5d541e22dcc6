// Only the flow of control is decoded, which is what deriving unwind rules needs.

#include "arch/instruction.hpp"

#include "arch/aarch64/operation.hpp"

namespace mpisample::arch {

std::optional<Instruction> decode(std::span<const std::uint8_t> code, std::uint64_t address) {
    return aarch64::read_flow(code, address);
}

}  // namespace mpisample::arch

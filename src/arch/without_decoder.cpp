// For a build without a decoder. It derives no unwind rules.

#include "arch/effects.hpp"

namespace mpisample::arch {

std::optional<Instruction> decode(std::span<const std::uint8_t> /*code*/, std::uint64_t /*address*/) {
    return std::nullopt;
}

std::optional<Effects> decode_effects(std::span<const std::uint8_t> /*code*/, std::uint64_t /*address*/) {
    return std::nullopt;
}

}  // namespace mpisample::arch

// For a CPU that has no patching, and for a build without its decoder. Nothing decodes, so no plan has a stub.

#include <stdexcept>

#include "arch/effects.hpp"
#include "arch/stub_code.hpp"

namespace mpisample::arch {

bool can_patch() {
    return false;
}

bool has_special_convention(std::string_view /*symbol*/) {
    return false;
}

std::optional<Instruction> decode(std::span<const std::uint8_t> /*code*/, std::uint64_t /*address*/) {
    return std::nullopt;
}

std::optional<Effects> decode_effects(std::span<const std::uint8_t> /*code*/, std::uint64_t /*address*/) {
    return std::nullopt;
}

std::size_t patch_length() {
    return 1;
}

std::uint32_t append_stub(StubCode& /*stubs*/, StubHeaderBytes /*header*/, std::span<const Instruction> /*displaced*/) {
    throw std::logic_error("this build cannot patch functions");
}

}  // namespace mpisample::arch

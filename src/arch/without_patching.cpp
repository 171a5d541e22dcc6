// For a CPU that has no patching, and for a build without its decoder.

#include <stdexcept>

#include "arch/stub_code.hpp"

namespace mpisample::arch {

const char* obstacle_to_patching() {
    return MPISAMPLE_OBSTACLE;
}

bool has_special_convention(std::string_view /*symbol*/) {
    return false;
}

std::size_t patch_length() {
    return 1;
}

std::uint32_t append_stub(StubCode& /*stubs*/, StubHeaderBytes /*header*/, std::span<const Instruction> /*displaced*/) {
    throw std::logic_error("this build cannot patch functions");
}

}  // namespace mpisample::arch

#include <cstdint>

#include "base/error.hpp"
#include "record/calls/config.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    try {
        mpisample::record::calls::parse_config({reinterpret_cast<const char*>(data), size}, "input");
    } catch (const mpisample::base::UsageError&) {
        // Refusing is right.
    }
    return 0;
}

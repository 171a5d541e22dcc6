#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>

#include "derive/frame_state.hpp"

namespace mpisample::derive {

/// An executable segment, and the range [begin, end) in which a function is sought. Jumps may lead out of that range.
struct Text {
    std::span<const std::uint8_t> bytes;
    std::uint64_t address = 0;
    std::uint64_t begin = 0, end = 0;

    std::span<const std::uint8_t> from(std::uint64_t place) const {
        return place - address < bytes.size() ? bytes.subspan(place - address) : bytes.first(0);
    }
    bool holds(std::uint64_t place) const { return place >= begin && place < end; }
};

struct Function {
    struct Step {
        std::uint8_t length;
        FrameState before;
    };

    std::map<std::uint64_t, Step> steps;  ///< The instructions whose frame state is proven, by address.
    std::uint64_t frame_registers = 0;    ///< A mask of the registers from which it restores the stack pointer.
    std::uint64_t kept_registers = 0;     ///< A mask of the registers that every return leaves unchanged.
};

/// The state that all analyses of one file share.
struct Work {
    std::int64_t budget = 0;  ///< One unit per instruction visited. Nothing is proven once it is used up.
    std::map<std::uint64_t, std::optional<std::uint64_t>> callees;  ///< By entry: kept_registers, if it returns.
};

/// Follows every path from `entry`, which may be only a guess at a function's entry. The guess is proven if some path
/// returns with the stack as it was at the entry, and none returns with another stack pointer. Otherwise the result has
/// no steps.
Function follow(const Text& text, std::uint64_t entry, Work& work);

}  // namespace mpisample::derive

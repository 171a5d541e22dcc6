#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>

#include "derive/frame_state.hpp"

namespace mpisample::derive {

/// Executable bytes, and the part of them in which a function is sought. Jumps may lead out of that part.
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

    std::map<std::uint64_t, Step> steps;  ///< The instructions whose state is proven, by address.
    std::uint64_t frame_registers = 0;    ///< Those from which it restores the stack pointer.
    std::uint64_t kept_registers = 0;     ///< Those that every return leaves as they were.
};

/// What the searches in one file share.
struct Work {
    std::int64_t budget = 0;  ///< Each instruction that is looked at takes one. Nothing is proven once it is used up.
    std::map<std::uint64_t, std::optional<std::uint64_t>> callees;  ///< The kept registers of those that return.
};

/// Follows every path from `entry`. That it is an entry need not be known: it is proven by a path that returns with the
/// stack as it was, and none that returns otherwise. If it is not, the result has no steps.
Function follow(const Text& text, std::uint64_t entry, Work& work);

}  // namespace mpisample::derive

#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "arch/stub_layout.hpp"
#include "arch/x86_64/thunks.h"

extern "C" [[gnu::visibility("hidden")]] void mpisample_leave();
extern "C" [[gnu::visibility("hidden")]] std::uintptr_t mpisample_shadow_stack_pointer();

namespace mpisample::arch {

constexpr std::size_t jump_length = 5;
constexpr std::intptr_t jump_reach = INT32_MAX;

/// Between the two return addresses lies only the rbp that the stub has pushed.
constexpr std::size_t blocking_call_words = 2;

inline bool has_shadow_stack() {
    return mpisample_shadow_stack_pointer() != 0;
}

struct [[gnu::packed]] Thunk {
    std::uint8_t call_body[4] = {0xff, 0x54, 0x24, 0xe8};
    std::uint8_t push[2] = {0xff, 0x35};
    std::int32_t distance_to_true_return = THUNK_AREA_SIZE - THUNK_JUMP_OFFSET;
    std::uint8_t jump = 0xe9;
    std::int32_t distance_to_leave = 0;
    std::uint8_t trap = 0xcc;
};
static_assert(sizeof(Thunk) == THUNK_SIZE && offsetof(Thunk, push) == THUNK_RETURN_OFFSET &&
              offsetof(Thunk, jump) == THUNK_JUMP_OFFSET);

inline void write_thunk(std::uint8_t* place) {
    Thunk thunk;
    const auto after_jump = reinterpret_cast<std::uintptr_t>(place) + offsetof(Thunk, trap);
    thunk.distance_to_leave =
        static_cast<std::int32_t>(reinterpret_cast<std::uintptr_t>(&mpisample_leave) - after_jump);
    std::memcpy(place, &thunk, sizeof thunk);
}

/// The bytes that a thunk has put on the stack when it is at `pc`.
inline std::uintptr_t pushed_in_thunk(std::uintptr_t pc) {
    return pc % THUNK_SIZE >= THUNK_JUMP_OFFSET ? sizeof pc : 0;
}

inline void apply_fixup(Fixup::Kind kind, std::uint8_t* field, std::uintptr_t target) {
    const bool is_absolute = kind == Fixup::Kind::absolute64;
    const std::uint64_t value = is_absolute ? target : target - reinterpret_cast<std::uintptr_t>(field + 4);
    std::memcpy(field, &value, is_absolute ? 8 : 4);
}

/// Whether the jump can be written by one 8-byte store within a cache line. A running thread then sees either the old
/// bytes or the new.
inline bool jump_is_one_store(std::uintptr_t address) {
    constexpr std::uintptr_t cache_line = 64;
    return address % cache_line + sizeof(std::uint64_t) <= cache_line;
}

inline void write_jump(std::uintptr_t address, std::uintptr_t target) {
    auto* entry = reinterpret_cast<std::uint8_t*>(address);
    const auto distance = static_cast<std::uint32_t>(target - (address + jump_length));
    const std::uint64_t jump = 0xe9 | std::uint64_t{distance} << 8;
    if (!jump_is_one_store(address)) {
        std::memcpy(entry, &jump, jump_length);
        return;
    }
    std::uint64_t word = 0;
    std::memcpy(&word, entry, sizeof word);
    word = (word & ~std::uint64_t{0} << 8 * jump_length) | jump;
    std::memcpy(entry, &word, sizeof word);
}

}  // namespace mpisample::arch

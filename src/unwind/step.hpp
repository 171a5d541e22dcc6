#pragma once

// Unwinds one frame by any Row. walk.hpp has a faster path for rows that fit a CompactRule.

#include <cstdint>
#include <optional>

#include "unwind/row.hpp"

namespace mpisample::unwind {

/// A type-erased reference to anything that has `bool read(std::uint64_t address, std::uint64_t& value)`.
class Memory {
public:
    template <class Space>
    static Memory of(Space& space) {
        return {&space, [](void* self, std::uint64_t address, std::uint64_t& value) -> bool {
                    return static_cast<Space*>(self)->read(address, value);
                }};
    }

    bool read(std::uint64_t address, std::uint64_t& value) const { return read_(space_, address, value); }

private:
    using Read = bool (*)(void*, std::uint64_t, std::uint64_t&);
    Memory(void* space, Read read) : space_(space), read_(read) {}

    void* space_;
    Read read_;
};

enum class Status : std::uint8_t { ok, outermost, no_info, bad_info, unreadable, unknown_register };

struct Value {
    Status status = Status::ok;
    std::uint64_t bits = 0;
};

/// Evaluates the length-prefixed DWARF expression at `position` of tables.segment. `first` is pushed beforehand.
Value evaluate(const FrameTables& tables, std::uint64_t position, const Registers& registers, Memory memory,
               std::optional<std::uint64_t> first);

/// Replaces `registers` with the caller's. On failure it leaves them unchanged, and returns the reason. `return_slot`
/// receives the address from which the return address was read, or 0.
Status step(const FrameTables& tables, const Row& row, Memory memory, Registers& registers, std::uint64_t& return_slot);

/// Restores a register from the stack address `slot`. If that cannot be read, the register only becomes unknown, since
/// most walks never need it. A pushed register whose slot lies below `sp` has been popped already and is left alone,
/// which matters because a copy of the stack lacks those bytes.
template <class Space>
inline void restore_register(Registers& registers, unsigned number, std::uint64_t slot, std::uint64_t sp,
                             bool was_pushed, Space& space) {
    if (slot < sp && was_pushed) return;
    std::uint64_t value = 0;
    if (space.read(slot, value)) {
        registers.set(number, value);
    } else {
        registers.forget(number);
    }
}

}  // namespace mpisample::unwind

#pragma once

// The general way from one frame to its caller's, for any row. walk.hpp has a faster one for the usual rows.

#include <cstdint>
#include <optional>

#include "unwind/row.hpp"

namespace mpisample::unwind {

/// Refers to anything that has `bool read(std::uint64_t address, std::uint64_t& value)`.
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

/// Runs the DWARF expression whose length stands at `position` of tables.segment, with `first` on its stack.
Value evaluate(const FrameTables& tables, std::uint64_t position, const Registers& registers, Memory memory,
               std::optional<std::uint64_t> first);

/// Turns `registers` into the caller's, or leaves them and says why not. `return_slot` receives the address that the
/// return address was read from, or 0.
Status step(const FrameTables& tables, const Row& row, Memory memory, Registers& registers, std::uint64_t& return_slot);

/// Gives a register the value that was saved at `slot`. One that cannot be read only becomes unknown, since most
/// walks never need it. A copy of a stack lacks what lies below `sp`, which is where a popped register's slot is.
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

#pragma once

#include <cstdint>
#include <optional>

#include "base/file.hpp"

namespace mpisample::patch {

/// What planning needs to know of one x86-64 instruction.
struct Instruction {
    enum class Flow : std::uint8_t {
        next,
        call,
        jump,
        branch,  ///< A conditional jump.
        stop,    ///< A return or a trap.
    };
    enum class Base : std::uint8_t { no_memory, rip, rsp, rbp, absolute, other };

    std::uint64_t address = 0;
    base::Bytes bytes;
    Flow flow = Flow::next;
    std::optional<std::uint64_t> target;  ///< Of a direct call, jump or branch.

    Base base = Base::no_memory;
    bool is_indexed = false;
    std::int64_t displacement = 0;
    std::uint8_t displacement_offset = 0;
    std::uint8_t modrm_offset = 0;
    std::uint8_t condition = 0;   ///< The low bits of a branch's opcode.
    std::uint64_t immediate = 0;  ///< Only one that is wide enough for an address.

    bool is_lea = false;
    bool loads_word = false;  ///< A 64-bit mov from memory, or a pop.
    bool is_padding = false;
    bool is_movable = true;

    std::uint64_t end() const { return address + bytes.size(); }
    std::uint64_t rip_target() const { return end() + displacement; }
    bool falls_through() const { return flow != Flow::jump && flow != Flow::stop; }
};

/// The instruction at the start of `code`, which has this address. Nothing if there is no whole and valid one.
std::optional<Instruction> decode(base::Bytes code, std::uint64_t address);

}  // namespace mpisample::patch

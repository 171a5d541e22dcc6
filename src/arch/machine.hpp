#pragma once

// Reading the files of a run, which may come from another kind of CPU. Every build has every Machine.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace mpisample::arch {

enum class RelocationKind : std::uint8_t {
    other,
    relative,     ///< The module's own address, plus the addend.
    global_data,  ///< A symbol's address, in the GOT.
    jump_slot,    ///< A function's address, for a PLT stub.
    indirect,     ///< What the resolver at the addend returns.
};

/// Untrusted bytes, and the address of the first.
struct Code {
    std::uint64_t address = 0;
    std::span<const std::uint8_t> bytes;
};

/// The slot through which a PLT stub jumps, or else its place in .rela.plt. Neither if its form is not known.
struct PltJump {
    std::optional<std::uint64_t> slot;
    std::optional<std::uint32_t> relocation;
};

/// An instruction at `site` puts `target` into a register.
struct TakenAddress {
    std::uint64_t site = 0;
    std::uint64_t target = 0;
    bool is_first_argument = false;
};

/// `offset` bytes into an object. `address` is the object's, or that of the slot which the loader points at it.
struct Destination {
    std::uint64_t address = 0;
    bool through_slot = false;
    std::uint64_t offset = 0;
};

/// By itself, a CPU of which nothing is known: its files keep the names in their symbol tables, and get no others.
class Machine {
public:
    /// By a file's e_machine.
    static const Machine& of(unsigned elf_machine);

    virtual ~Machine() = default;

    virtual RelocationKind relocation_kind(std::uint32_t /*type*/) const { return RelocationKind::other; }

    /// Where in this section the stubs of equal size begin, and that size.
    virtual std::uint64_t plt_first_stub(Code /*section*/) const { return 0; }
    virtual std::uint64_t plt_stub_size(Code /*section*/) const { return 16; }
    virtual PltJump read_plt_stub(Code /*stub*/) const { return {}; }

    /// Those that begin between two offsets, in order. It may go by byte patterns, so a few may be no instructions.
    virtual std::vector<TakenAddress> taken_addresses(Code /*section*/, std::size_t /*begin*/,
                                                      std::size_t /*end*/) const {
        return {};
    }

    /// How far apart the sites of two arguments of one call may be.
    virtual std::uint64_t argument_distance() const { return 0; }

    /// Where the address that is taken at `site` is then stored, as in `module.progress = function`.
    virtual std::optional<Destination> destination_of(Code /*section*/, std::uint64_t /*site*/) const { return {}; }

    /// The target, if the code ends in a direct call. It may go by byte patterns, so check that a function starts
    /// there.
    virtual std::optional<std::uint64_t> last_call(Code /*up_to_return_address*/) const { return {}; }

    /// The `main` that a program's entry point hands to the C library.
    virtual std::optional<std::uint64_t> main_of(Code /*entry*/) const { return {}; }

    /// The target, if a function of this size does nothing but jump.
    virtual std::optional<std::uint64_t> only_jump(Code /*function*/, std::uint64_t /*size*/) const { return {}; }
};

}  // namespace mpisample::arch

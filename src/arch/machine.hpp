#pragma once

// CPU-specific knowledge for reading a run's binaries. They may come from another kind of CPU than the one that reads
// them, so every build has every Machine.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace mpisample::arch {

enum class RelocationKind : std::uint8_t {
    other,
    relative,     ///< The module's load bias plus the addend.
    global_data,  ///< A symbol's address, in the GOT.
    jump_slot,    ///< A function's address, for a PLT stub.
    indirect,     ///< What the resolver at the addend returns.
};

/// Untrusted bytes, and the address of the first.
struct Code {
    std::uint64_t address = 0;
    std::span<const std::uint8_t> bytes;
};

/// The GOT entry through which a PLT stub jumps, or else its index in .rela.plt. Neither is set for an unknown form.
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

/// A location `offset` bytes into an object. `address` is that of the object, or of the GOT entry that points to it.
struct Destination {
    std::uint64_t address = 0;
    bool through_slot = false;
    std::uint64_t offset = 0;
};

/// The base class stands for an unknown CPU: its files get the names in their symbol tables, and no guessed ones.
class Machine {
public:
    /// By a file's e_machine.
    static const Machine& of(unsigned elf_machine);

    virtual ~Machine() = default;

    virtual RelocationKind relocation_kind(std::uint32_t /*type*/) const { return RelocationKind::other; }

    /// The offset of the first stub after the PLT's header, and the size of each stub.
    virtual std::uint64_t plt_first_stub(Code /*section*/) const { return 0; }
    virtual std::uint64_t plt_stub_size(Code /*section*/) const { return 16; }
    virtual PltJump read_plt_stub(Code /*stub*/) const { return {}; }

    /// The instructions between two offsets that load an address, in order. It may match byte patterns, so a few may be
    /// false.
    virtual std::vector<TakenAddress> taken_addresses(Code /*section*/, std::size_t /*begin*/,
                                                      std::size_t /*end*/) const {
        return {};
    }

    /// How many bytes apart the instructions that load two arguments of one call may be.
    virtual std::uint64_t argument_distance() const { return 0; }

    /// Where the address that is taken at `site` is then stored, as in `module.progress = function`.
    virtual std::optional<Destination> destination_of(Code /*section*/, std::uint64_t /*site*/) const { return {}; }

    /// The target, if the code ends in a direct call. It may match byte patterns, so check that a function starts
    /// there.
    virtual std::optional<std::uint64_t> last_call(Code /*up_to_return_address*/) const { return {}; }

    /// The `main` that a program's entry point hands to the C library.
    virtual std::optional<std::uint64_t> main_of(Code /*entry*/) const { return {}; }

    /// The target, if a function of this size does nothing but jump.
    virtual std::optional<std::uint64_t> only_jump(Code /*function*/, std::uint64_t /*size*/) const { return {}; }
};

}  // namespace mpisample::arch

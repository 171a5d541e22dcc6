#pragma once

// Drives all of the unwinder over untrusted bytes, for the fuzzer and for the unit tests that replay damage.

#include <algorithm>
#include <memory>

#include "unwind/file_tables.hpp"
#include "unwind/walk.hpp"

namespace mpisample::unwind {

/// A process whose stack leads back into the module, so that walks go on for several frames.
struct FuzzedSpace {
    static constexpr std::uint32_t anonymous_module = 0;
    const FrameTables* tables;
    std::uint32_t module;
    std::uint64_t near;

    bool find_code(std::uint64_t /*pc*/, Code& code) const {
        code = {module, 0, tables};
        return true;
    }
    bool read(std::uint64_t address, std::uint64_t& value) const {
        value = near + address % 61;
        return address % 1024 != 0;
    }
    base::Truncation read_failure() const { return base::Truncation::unreadable_stack; }
    std::uint64_t true_return_address(std::uint64_t /*slot*/, std::uint64_t value) const { return value; }
    bool is_outermost(std::uint64_t /*sp*/) const { return false; }
};

/// Gives the number of frames walked.
inline std::size_t exercise(std::span<const std::uint8_t> elf_file) {
    const FileTables file(elf_file);
    if (file.tables() == nullptr) return 0;
    const auto cache = std::make_unique<RuleCache>();
    std::size_t total = 0;
    for (std::size_t number = 0; number < std::min<std::size_t>(fde_count(*file.tables()), 16); ++number) {
        const std::optional<Fde> fde = fde_at(*file.tables(), number);
        if (!fde) continue;
        for (const std::uint64_t pc : {fde->begin, fde->begin + (fde->end - fde->begin) / 2, fde->end - 1, fde->end}) {
            Registers registers;
            for (unsigned i = 0; i < register_count; ++i) registers.set(i, 0x7008 + 16 * i);
            registers.set(pc_register, pc);
            FuzzedSpace space{file.tables(), 1, fde->begin};
            std::array<base::PackedFrame, 8> frames{};
            total += walk(registers, space, *cache, frames).depth;
        }
    }
    return total;
}

}  // namespace mpisample::unwind

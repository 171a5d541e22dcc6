#pragma once

#include <cstdint>
#include <vector>

#include "elf/image.hpp"
#include "symbols/function.hpp"

namespace mpisample::symbols {

/// Tells which function a stub of the procedure linkage table leads to, by the relocation of the GOT entry that it
/// jumps through.
class Plt {
public:
    explicit Plt(const elf::Image& image);

    static bool holds(const elf::Image& image, std::uint64_t address);

    /// The stub that holds the address. It is named `function@plt` where its target is known.
    Function stub_at(std::uint64_t address) const;

private:
    std::string_view target_of(std::uint64_t slot) const;

    const elf::Image& image_;
    std::vector<elf::Symbol> dynamic_symbols_;
    std::vector<elf::Relocation> relocations_;
};

}  // namespace mpisample::symbols

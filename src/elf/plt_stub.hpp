#pragma once

#include <cstdint>
#include <optional>

#include "elf/image.hpp"

namespace mpisample::elf {

/// The section of a procedure linkage table that holds the address, or null.
const Section* plt_section_at(const Image& image, std::uint64_t address);

struct PltStub {
    AddressRange range;
    std::optional<std::uint64_t> slot;  ///< The address of the GOT entry it jumps through. The PLT's header has none.
};

/// The stub that holds an address of that section.
PltStub plt_stub_at(const Image& image, const Section& section, std::uint64_t address);

}  // namespace mpisample::elf

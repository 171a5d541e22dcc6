#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "elf/image.hpp"

namespace mpisample::elf {

enum class Detail {
    symbols,     ///< Symbol tables, function bounds, stubs and relocations.
    everything,  ///< Also debug information, and the references of a stripped file.
};

/// The approximate size of a copy, from the section headers alone.
std::uint64_t kept_size(const Image& image, Detail detail);

/// The sections of a kept copy. Those that are left out remain as SHT_NOBITS, so that section indices stay valid.
class KeptSections {
public:
    KeptSections(const Image& image, Detail detail);
    KeptSections(const KeptSections&) = delete;

    /// Adds the section of references (see references.hpp), if the copy should have one and does not yet. That reads
    /// all of the file's code.
    void add_references(const std::function<void()>& after_each_piece);

    const std::vector<Section>& get() const { return sections_; }

private:
    const Image& image_;
    bool lacks_references_;
    std::vector<std::uint8_t> references_;
    std::vector<Section> sections_;
};

}  // namespace mpisample::elf

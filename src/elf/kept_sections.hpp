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

/// About the size of a copy, by the section headers alone.
std::uint64_t kept_size(const Image& image, Detail detail);

/// The sections of a kept copy. Those that are left out stay as headers, so that the indices of the others hold.
class KeptSections {
public:
    KeptSections(const Image& image, Detail detail);
    KeptSections(const KeptSections&) = delete;

    /// Adds the references, where they belong in the copy and are not there yet. That reads all of the file's code.
    void add_references(const std::function<void()>& after_each_piece);

    const std::vector<Section>& get() const { return sections_; }

private:
    const Image& image_;
    bool lacks_references_;
    std::vector<std::uint8_t> references_;
    std::vector<Section> sections_;
};

}  // namespace mpisample::elf

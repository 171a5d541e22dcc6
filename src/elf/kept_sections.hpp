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

/// The sections of a kept copy. Those that are left out stay as headers, so that the indices of the others hold.
class KeptSections {
public:
    KeptSections(const Image& image, Detail detail, const std::function<void()>& after_each_piece);
    KeptSections(const KeptSections&) = delete;

    const std::vector<Section>& get() const { return sections_; }

private:
    std::vector<std::uint8_t> references_;
    std::vector<Section> sections_;
};

}  // namespace mpisample::elf

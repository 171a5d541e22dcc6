#pragma once

#include <vector>

#include "elf/image.hpp"

namespace mpisample::elf {

/// For a file whose section headers were stripped: the sections that its program headers reveal.
std::vector<Section> sections_from_segments(const Image& image);

}  // namespace mpisample::elf

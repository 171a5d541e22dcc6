#pragma once

#include "elf/image.hpp"

namespace mpisample::patch {

/// Whether the file holds a language runtime that reads return addresses off its stacks, or code compiled for one.
bool walks_its_stacks(const elf::Image& image);

}  // namespace mpisample::patch

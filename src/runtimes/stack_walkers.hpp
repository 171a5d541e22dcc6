#pragma once

#include "elf/image.hpp"

namespace mpisample::runtimes {

/// Whether the file holds a language runtime that reads return addresses off its stacks, or code compiled for one.
bool walks_its_stacks(const elf::Image& image);

}  // namespace mpisample::runtimes

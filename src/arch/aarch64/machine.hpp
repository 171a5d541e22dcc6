#pragma once

#include "arch/machine.hpp"

namespace mpisample::arch::aarch64 {

const Machine& machine();

}  // namespace mpisample::arch::aarch64

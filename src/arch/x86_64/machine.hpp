#pragma once

#include "arch/machine.hpp"

namespace mpisample::arch::x86_64 {

const Machine& machine();

}  // namespace mpisample::arch::x86_64

#pragma once

#include "this_cpu/system_call.hpp"

namespace mpisample {

/// system_call(number, arguments...), which no other library can intercept and which leaves errno alone. A failure
/// gives -errno.
using arch::system_call;

}  // namespace mpisample

#pragma once

#include <cstdint>

#include "agent/patching/caller_code.hpp"

namespace mpisample::agent::patching {

/// Takes no lock, calls nothing in libc, and leaves the vector registers alone.
Caller caller_at(std::uintptr_t return_address);

}  // namespace mpisample::agent::patching

#pragma once

// What the agent needs to redirect imports on this CPU.
//
//   call_slot_relocation                        fills a slot that only a PLT stub jumps through
//   address_slot_relocation                     fills a slot that any code may use
//   find_slot_uses(code, lowest, highest, use)  calls use(slot, is_call) for each use of the slots in that range. It
//                                               may go by byte patterns, so a few may be no instructions.

#include <cstddef>

#include "this_cpu/imports.hpp"

// In loader_calls.S. Each calls mpisample_before_loader_call(), and then jumps to mpisample_real_NAME.
extern "C" void mpisample_dlopen();
extern "C" void mpisample_dlsym();

// There too: a row of stubs. Each calls mpisample_bind_slot(its number), which returns the address of a slot, and jumps
// through that slot as a PLT stub would. It keeps the integer arguments.
extern "C" void mpisample_first_calls();

namespace mpisample::arch {

constexpr std::size_t first_call_stubs = 1024;
constexpr std::size_t first_call_stub_size = 16;

}  // namespace mpisample::arch

#pragma once

// What the agent needs to install stubs. Only a CPU with patching has this, with trampolines.S and thunk_area.S.
//
//   THUNK_SIZE, THUNK_COUNT_BITS, THUNK_AREA_SIZE, write_thunk(), pushed_in_thunk()    the return thunks
//   jump_reach, jump_is_one_store(), write_jump(), apply_fixup()                       the ways to and from a stub
//   has_shadow_stack()           whether the CPU would refuse a changed return address
//   blocking_call_words          from the return address in a stub for a blocking call to that of its caller

#include "this_cpu/hooks.hpp"

/// Where every stub's entrance leads.
extern "C" [[gnu::visibility("hidden")]] void mpisample_enter();

#pragma once

// What the agent needs to install stubs. Only a CPU that supports patching has this, along with trampolines.S and
// thunk_area.S.
//
//   THUNK_SIZE, THUNK_COUNT_BITS, THUNK_AREA_SIZE, write_thunk(), pushed_in_thunk()    the return thunks
//   jump_reach, jump_is_one_store(), write_jump(), apply_fixup()                       the jumps to and from a stub
//   has_shadow_stack()           whether the CPU would fault on a changed return address
//   blocking_call_words          in the stub of a blocking call: words from its callee's return address to its own

#include "this_cpu/hooks.hpp"

/// The trampoline to which every stub's entry sequence jumps.
extern "C" [[gnu::visibility("hidden")]] void mpisample_enter();

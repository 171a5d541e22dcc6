#pragma once

// The layout of the return thunks, for both the assembler and C++.
//
// A timed function is called from a thunk, so that it returns there. Each call site permanently owns one thunk, and a
// word at a fixed distance from the thunk holds the call site's return address. Returning therefore depends on no
// per-thread state, and stays correct through longjmp, coroutines and fork. Two FDEs in thunk_area.S describe this to
// unwinders.
//
//      0   call *-24(%rsp)          the stub's body
//      4   push true_return(%rip)
//     10   jmp  mpisample_leave
//
// read_return_thunk() also recognises these bytes, for walks from outside the process.

#define THUNK_SIZE 16
#define THUNK_RETURN_OFFSET 4
#define THUNK_JUMP_OFFSET 10
#define THUNK_COUNT_BITS 17
#define THUNK_AREA_SIZE (THUNK_SIZE << THUNK_COUNT_BITS)

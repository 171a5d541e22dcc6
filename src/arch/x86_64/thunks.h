#pragma once

// The return thunks, for both the assembler and C++.
//
// A timed function is called from a thunk, so that it returns there. Each call site has a thunk of its own for good,
// and a word at a fixed distance from the thunk holds the call site's return address. The way back therefore depends
// on no per-thread state, and stays right through longjmp, coroutines and fork. Two FDEs tell every unwinder so.
//
//     0   call *-24(%rsp)          the stub's body
//     4   push true_return(%rip)
//    10   jmp  mpisample_leave
//
// read_return_thunk() knows these bytes too, for walks from outside the process.

#define THUNK_SIZE 16
#define THUNK_RETURN_OFFSET 4
#define THUNK_JUMP_OFFSET 10
#define THUNK_COUNT_BITS 17
#define THUNK_AREA_SIZE (THUNK_SIZE << THUNK_COUNT_BITS)

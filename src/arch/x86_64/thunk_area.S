#include "arch/x86_64/thunks.h"

// The thunks are written at run time, but lie within this library so that unwinders find their FDE.
//
// A thunk has no frame, and no single rule says that to every unwinder. libgcc tells frames apart by their CFA, so the
// thunk's CFA must differ from the stack pointer. nongnu libunwind takes the CFA for the caller's stack pointer,
// whatever the rules say. So a thunk unwinds in two steps. The first sets CFA = sp + 2, and "returns" into the table of
// true return addresses. The second tells from bit 1 of the stack pointer which kind of unwinder it has, restores the
// real one, and loads the true return address.
    .section .bss.mpisample_thunks, "aw", @nobits
    .p2align 12
    .globl mpisample_thunks, mpisample_true_returns
    .hidden mpisample_thunks, mpisample_true_returns
mpisample_thunks:
    .cfi_startproc simple
    // CFA = %rsp + 2 + ((%rip & 15) >= THUNK_JUMP_OFFSET ? 8 : 0)
    .cfi_escape 0x0f, 11, 0x77, 2, 0x80, 0, 0x3f, 0x1a, 0x30 + THUNK_JUMP_OFFSET, 0x2a, 0x33, 0x24, 0x22
    // %rsp = CFA - 2
    .cfi_escape 0x16, 7, 2, 0x32, 0x1c
    // %rip = (%rip | 1) + THUNK_AREA_SIZE
    .cfi_escape 0x16, 16, 10, 0x80, 0, 0x31, 0x21, 0x0c, 0, 0, THUNK_AREA_SIZE >> 16, 0, 0x22
    .zero THUNK_AREA_SIZE
    .cfi_endproc
mpisample_true_returns:
    .cfi_startproc simple
    // CFA = (%rsp & 2) != 0 ? %rsp - 2 : %rsp + 4, as %rsp + 4 - 3 * (%rsp & 2)
    .cfi_escape 0x0f, 9, 0x77, 4, 0x77, 0, 0x32, 0x1a, 0x33, 0x1e, 0x1c
    // %rsp = %rsp & -8
    .cfi_escape 0x16, 7, 5, 0x77, 0, 0x09, 0xf8, 0x1a
    // %rip = *(%rip & -16)
    .cfi_escape 0x10, 16, 5, 0x80, 0, 0x09, 0xf0, 0x1a
    .zero THUNK_AREA_SIZE
    .cfi_endproc

    .section .note.GNU-stack, "", @progbits

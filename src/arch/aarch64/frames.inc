// Macros for the agent's assembly files. Indirect jumps go through x16 or x17, since under BTI a function's `bti c`
// accepts only those.

#include "arch/asm_functions.inc"

// A frame of this size, with x29 and x30 at offset `place`. The CFA stays relative to sp, so that a sleeping thread,
// whose x29 is unknown, can be unwound.
.macro open_frame size, place=0
    sub sp, sp, #\size
    .cfi_def_cfa_offset \size
    stp x29, x30, [sp, #\place]
    .cfi_rel_offset x29, \place
    .cfi_rel_offset x30, \place + 8
    add x29, sp, #\place
.endm

.macro close_frame size, place=0
    ldp x29, x30, [sp, #\place]
    .cfi_restore x29
    .cfi_restore x30
    add sp, sp, #\size
    .cfi_def_cfa_offset 0
.endm

// `transfer` is stp or ldp.
.macro eight_arguments transfer, base, place=0
    \transfer x0, x1, [\base, #\place]
    \transfer x2, x3, [\base, #\place + 16]
    \transfer x4, x5, [\base, #\place + 32]
    \transfer x6, x7, [\base, #\place + 48]
.endm

.macro load_address register, symbol
    adrp \register, \symbol
    add \register, \register, #:lo12:\symbol
.endm

.macro load_variable register, symbol
    adrp \register, \symbol
    ldr \register, [\register, #:lo12:\symbol]
.endm

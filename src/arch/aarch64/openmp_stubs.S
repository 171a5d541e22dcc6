// See arch/openmp_stubs.hpp. On this CPU, variadic arguments are passed like any others.

#include "arch/aarch64/frames.inc"
#include "arch/redirection_stubs.hpp"

    .text

// The function is in x16, and x3 points at the words.
.macro call_with_six_words
    ldp x6, x7, [x3, #32]
    ldp x4, x5, [x3, #16]
    ldp x2, x3, [x3]
    blr x16
.endm

.macro word_call name
begin_function \name
    open_frame 16
    mov x16, x2
    subs x4, x4, #6
    b.hi 1f
    .cfi_remember_state
    call_with_six_words
    close_frame 16
    ret
1:  .cfi_restore_state
    .cfi_def_cfa_register x29
    sub x5, x29, x4, lsl #3
    and sp, x5, #-16
    add x6, x3, #48
2:  subs x4, x4, #1
    ldr x5, [x6, x4, lsl #3]
    str x5, [sp, x4, lsl #3]
    b.ne 2b
    call_with_six_words
    mov sp, x29
    .cfi_def_cfa_register sp
    close_frame 16
    ret
end_function \name
.endm

// Up to four arguments come on the stack.
.macro wait_call arguments
begin_function mpisample_openmp_wait_\arguments
    open_frame 48, 32
    .irp word, 0, 1, 2, 3
    .if \arguments > 8 + \word
    ldr x16, [sp, #48 + 8 * \word]
    str x16, [sp, #8 * \word]
    .endif
    .endr
    ldr x16, [x17, #REDIRECTION_TARGET]
    blr x16
    close_frame 48, 32
    ret
end_function mpisample_openmp_wait_\arguments
.endm

.macro save_pair first, second, place
    stp \first, \second, [sp, #\place]
    .cfi_rel_offset \first, \place
    .cfi_rel_offset \second, \place + 8
.endm

word_call mpisample_openmp_call

begin_function mpisample_openmp_fork
    open_frame 96
    .cfi_remember_state
    save_pair x19, x20, 16
    save_pair x21, x22, 32
    save_pair x23, x24, 48
    save_pair x25, x26, 64
    save_pair x27, x28, 80
    mov x16, x2
    adr x5, 1f
    stp x29, x5, [x4]
1:  call_with_six_words
    .cfi_restore_state
    close_frame 96
    ret
end_function mpisample_openmp_fork

word_call mpisample_openmp_body

    .globl mpisample_openmp_waits, mpisample_openmp_stubs_end
    .hidden mpisample_openmp_waits, mpisample_openmp_stubs_end
mpisample_openmp_waits:
    brk #0
wait_call 6
wait_call 7
wait_call 11
mpisample_openmp_stubs_end:
    brk #0

    .section .note.GNU-stack, "", @progbits

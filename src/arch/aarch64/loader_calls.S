#include "arch/aarch64/frames.inc"

    .text

// These search from their caller's address, so no frame of ours may be left in between.
.macro loader_call name
begin_function mpisample_\name
    open_frame 32
    stp x0, x1, [sp, #16]
    bl mpisample_before_loader_call
    ldp x0, x1, [sp, #16]
    close_frame 32
    load_variable x16, mpisample_real_\name
    br x16
end_function mpisample_\name
.endm

loader_call dlopen
loader_call dlsym

begin_function mpisample_first_calls
    .set .Lnumber, 0
    .rept 1024
    mov x17, #.Lnumber
    b 1f
    .p2align 4
    .set .Lnumber, .Lnumber + 1
    .endr
1:  open_frame 80
    eight_arguments stp, sp, 16
    mov x0, x17
    bl mpisample_bind_slot
    mov x16, x0  // The loader's resolver finds the slot's address here.
    eight_arguments ldp, sp, 16
    close_frame 80
    ldr x17, [x16]
    br x17
end_function mpisample_first_calls

    .section .note.GNU-stack, "", @progbits

// See arch/redirection_stubs.hpp. The address of the redirection is in x17, and a CallResult in x0 and x1.

#include "arch/aarch64/frames.inc"
#include "arch/redirection_stubs.hpp"

    .text

begin_function mpisample_redirection_stubs
    .set .Lnumber, 0
    .rept REDIRECTION_COUNT
    load_address x17, (mpisample_redirections + REDIRECTION_SIZE * .Lnumber)
    ldr x16, [x17]
    br x16
    .set .Lnumber, .Lnumber + 1
    .endr
end_function mpisample_redirection_stubs

begin_function mpisample_call_handler
    open_frame 80, 64
    eight_arguments stp, sp
    mov x0, sp
    mov x1, x17
    ldr x16, [x17, #REDIRECTION_HANDLER]
    blr x16
    fmov d0, x1
    close_frame 80, 64
    ret
end_function mpisample_call_handler

.macro invoker name, count, personality
begin_function \name
    .ifnb \personality
    .cfi_personality 0x1b, \personality  // DW_EH_PE_pcrel | DW_EH_PE_sdata4
    .endif
    open_frame 80, 64
    mov x16, x0
    mov x9, x1
    .if \count > 8
    eight_arguments ldp, x9, 64
    eight_arguments stp, sp
    ldr x7, [x9, #56]
    .endif
    ldp x0, x1, [x9]
    ldp x2, x3, [x9, #16]
    ldp x4, x5, [x9, #32]
    ldr x6, [x9, #48]
    blr x16
    fmov x1, d0
    close_frame 80, 64
    ret
end_function \name
.endm

invoker mpisample_invoke, 16
invoker mpisample_invoke_watched, 16, mpisample_mpi_personality
invoker mpisample_invoke_watched_with_few, 7, mpisample_mpi_personality

    .section .note.GNU-stack, "", @progbits

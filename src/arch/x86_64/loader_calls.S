#include "arch/x86_64/asm_functions.inc"

    .text

// These search from their caller's address, so no frame of ours may be left in between.
.macro loader_call name
begin_function mpisample_\name
    endbr64
    .irp register, rdi, rsi, rdx
    push %\register
    .cfi_adjust_cfa_offset 8
    .endr
    call mpisample_before_loader_call
    .irp register, rdx, rsi, rdi
    pop %\register
    .cfi_adjust_cfa_offset -8
    .endr
    jmp *mpisample_real_\name(%rip)
end_function mpisample_\name
.endm

loader_call dlopen
loader_call dlsym

    .section .note.GNU-stack, "", @progbits

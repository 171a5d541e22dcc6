#include "arch/asm_functions.inc"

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

begin_function mpisample_first_calls
    .set .Lnumber, 0
    .rept 1024
    endbr64
    mov $.Lnumber, %r11d
    jmp 1f
    .p2align 4
    .set .Lnumber, .Lnumber + 1
    .endr
1:  .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
    push %\register
    .cfi_adjust_cfa_offset 8
    .endr
    mov %r11, %rdi
    call mpisample_bind_slot
    mov %rax, %r11
    .irp register, rax, r9, r8, rcx, rdx, rsi, rdi
    pop %\register
    .cfi_adjust_cfa_offset -8
    .endr
    jmp *(%r11)
end_function mpisample_first_calls

    .section .note.GNU-stack, "", @progbits

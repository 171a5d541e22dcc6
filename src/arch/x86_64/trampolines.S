// The trampolines at the entry and the return of a patched function. They preserve every general register, because
// GCC's -fipa-ra keeps values in caller-saved registers across calls. The code that they call uses no vector or x87
// register.

// This also aligns the stack, which a compiler need not do for a callee that it can see. %rax is on the stack already.
.macro save_registers
    push %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %rbp, 0
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    .irp name, rdi, rsi, rdx, rcx, r8, r9, r10, r11
    push %\name
    .endr
    and $-16, %rsp
.endm

.macro restore_registers cfa_offset
    lea -64(%rbp), %rsp
    .irp name, r11, r10, r9, r8, rcx, rdx, rsi, rdi
    pop %\name
    .endr
    pop %rbp
    .cfi_def_cfa %rsp, \cfa_offset
    .cfi_restore %rbp
.endm

#include "arch/asm_functions.inc"

    .text

// Jumped to from a stub, with the stub's header in %rax and the program's %rax pushed.
begin_function mpisample_enter
    .cfi_def_cfa_offset 16
    endbr64
    sub $8, %rsp                    // Room for the address of the stub's body.
    .cfi_def_cfa_offset 24
    save_registers
    lea 32(%rax), %rcx              // The stub's body, after its header and entrance.
    mov %rcx, 8(%rbp)
    mov %rax, %rdi
    lea 24(%rbp), %rsi
    call mpisample_entered          // (header, return slot): a thunk, or 0
    restore_registers 24
    mov %rax, -8(%rsp)              // Safe below %rsp: signal frames skip the red zone.
    test %rax, %rax
    mov 8(%rsp), %rax
    jz 1f
    // Pop the program's return address, so that the thunk's call puts its own in that place. Each return then matches a
    // call, which keeps the CPU's return predictor in step.
    add $24, %rsp
    .cfi_def_cfa_offset 0
    jmp *-32(%rsp)
1:  .cfi_def_cfa_offset 24
    add $16, %rsp
    .cfi_def_cfa_offset 8
    jmp *-16(%rsp)
end_function mpisample_enter

// Jumped to from a thunk, with the program's return address back in its place.
begin_function mpisample_leave
    push %rax
    .cfi_def_cfa_offset 16
    save_registers
    lea 16(%rbp), %rdi
    call mpisample_left             // (return slot)
    restore_registers 16
    pop %rax
    .cfi_def_cfa_offset 8
    ret
end_function mpisample_leave

// Returns 0 unless the thread has a CET shadow stack, since without one the instruction is a no-op.
begin_function mpisample_shadow_stack_pointer
    xor %eax, %eax
    .byte 0xf3, 0x48, 0x0f, 0x1e, 0xc8  // rdsspq %rax
    ret
end_function mpisample_shadow_stack_pointer

    .section .note.GNU-stack, "", @progbits

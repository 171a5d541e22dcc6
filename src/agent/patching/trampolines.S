// The ways into and out of a patched function. They keep every general register, because GCC's -fipa-ra leaves values
// in scratch registers across calls. The code that they call uses no vector or x87 register.

#include "thunks.h"

// Aligns the stack too: a compiler need not do so for a callee that it can see. %rax is on the stack already.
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

#include "mpisample/agent/asm_functions.inc"

    .text

// Jumped to from a stub, with the stub's header in %rax and the program's %rax pushed.
begin_function mpisample_enter
    .cfi_def_cfa_offset 16
    endbr64
    sub $8, %rsp                    // Room for the address of the stub's body.
    .cfi_def_cfa_offset 24
    save_registers
    lea 32(%rax), %rcx              // patch::stub_body_offset
    mov %rcx, 8(%rbp)
    mov %rdi, %rdx
    mov %rax, %rdi
    lea 24(%rbp), %rsi
    call mpisample_entered          // (header, return slot, first argument): a thunk, or 0
    restore_registers 24
    mov %rax, -8(%rsp)              // Signals spare the red zone.
    test %rax, %rax
    mov 8(%rsp), %rax
    jz 1f
    // The thunk's call puts its own return address in place of the program's. Every return then has its call, which
    // keeps the processor's return predictor in step.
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

// Gives 0 unless the thread has a CET shadow stack; elsewhere the instruction is a no-op.
begin_function mpisample_shadow_stack_pointer
    xor %eax, %eax
    .byte 0xf3, 0x48, 0x0f, 0x1e, 0xc8  // rdsspq %rax
    ret
end_function mpisample_shadow_stack_pointer

// The thunks are written at run time, but lie within this library so that unwinders find their FDE.
//
// A thunk has no frame, which unwinders cannot express alike. libgcc tells frames apart by their CFA, so the thunk's
// must not be the stack pointer. nongnu libunwind takes the CFA for the stack pointer, whatever the rules say. So a
// thunk unwinds in two steps: the first sets the two apart, and the second sees which of them it was given.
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

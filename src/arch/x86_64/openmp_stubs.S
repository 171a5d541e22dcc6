// See arch/openmp_stubs.hpp. All of these save rbp on the stack, for the same reason as blocking_call in
// agent_entries.S.

#include "arch/asm_functions.inc"
#include "arch/redirection_stubs.hpp"

    .text

.macro push_frame_pointer
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
.endm

.macro pop_frame_pointer
    pop %rbp
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
.endm

.macro call_with_four_words
    mov (%r10), %rdx
    mov 8(%r10), %rcx
    mov 16(%r10), %r8
    mov 24(%r10), %r9
    xor %eax, %eax
    call *%r11
.endm

.macro word_call name
begin_function \name
    push_frame_pointer
    mov %rdx, %r11
    mov %rcx, %r10
    cmp $6, %r8
    ja 1f
    // The usual case has a frame of fixed size, which can be unwound without rbp while the thread sleeps.
    .cfi_remember_state
    push 40(%r10)
    .cfi_adjust_cfa_offset 8
    push 32(%r10)
    .cfi_adjust_cfa_offset 8
    call_with_four_words
    add $16, %rsp
    .cfi_adjust_cfa_offset -16
    pop_frame_pointer
    ret
1:  .cfi_restore_state
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    test $1, %r8b
    jz 2f
    push %rax
2:  push -8(%r10, %r8, 8)
    dec %r8
    cmp $4, %r8
    ja 2b
    call_with_four_words
    mov %rbp, %rsp
    pop_frame_pointer
    ret
end_function \name
.endm

.macro wait_call arguments
begin_function mpisample_openmp_wait_\arguments
    endbr64
    push_frame_pointer
    .set .Lwords, 0
    .if \arguments > 6
    .set .Lwords, (\arguments - 5) / 2 * 2
    .if \arguments % 2
    push %rax  // Aligns the stack.
    .cfi_adjust_cfa_offset 8
    .endif
    .rept \arguments - 6
    push 8 + 8 * .Lwords(%rsp)
    .cfi_adjust_cfa_offset 8
    .endr
    .endif
    call *REDIRECTION_TARGET(%r11)
    .if .Lwords
    add $8 * .Lwords, %rsp
    .cfi_def_cfa_offset 16
    .endif
    pop_frame_pointer
    ret
end_function mpisample_openmp_wait_\arguments
.endm

word_call mpisample_openmp_call

begin_function mpisample_openmp_fork
    .irp register, rbp, rbx, r12, r13, r14, r15
    push %\register
    .cfi_adjust_cfa_offset 8
    .cfi_rel_offset %\register, 0
    .endr
    mov %rdx, %r11
    mov %rcx, %r10
    .irp argument, %rax, 40(%r10), 32(%r10)  // The first aligns the stack.
    push \argument
    .cfi_adjust_cfa_offset 8
    .endr
    lea 1f(%rip), %rax
    mov %rsp, (%r8)
    mov %rax, 8(%r8)
1:  call_with_four_words
    add $72, %rsp
    .cfi_def_cfa_offset 8
    .irp register, rbp, rbx, r12, r13, r14, r15
    .cfi_restore %\register
    .endr
    ret
end_function mpisample_openmp_fork

word_call mpisample_openmp_body

    .globl mpisample_openmp_waits, mpisample_openmp_stubs_end
    .hidden mpisample_openmp_waits, mpisample_openmp_stubs_end
mpisample_openmp_waits:
    int3
wait_call 6
wait_call 7
wait_call 11
mpisample_openmp_stubs_end:
    int3

    .section .note.GNU-stack, "", @progbits

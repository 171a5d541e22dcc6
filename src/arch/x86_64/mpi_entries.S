// The MPI wrappers' entry points. agent/mpi/stubs.hpp describes these functions.

#include "arch/asm_functions.inc"

    .set register_arguments, 6

.macro indirect_target
    endbr64
.endm

.macro enter symbol
    lea \symbol(%rip), %r11
    jmp common_entry
.endm

#include "arch/mpi_entries.inc"

.macro push_word source
    pushq \source
    .cfi_adjust_cfa_offset 8
.endm

common_entry:
    .cfi_startproc
    movzwl (%r11), %eax
    lea mpisample_mpi_direct_entries(%rip), %r10
    mov (%r10, %rax, 8), %r10
    test %r10, %r10
    jz 1f
    jmp *%r10
1:  // Lays the arguments out as one array: six from registers, and up to ten from the caller's stack.
    sub $88, %rsp
    .cfi_adjust_cfa_offset 88
    movzwl 6(%r11), %eax
    test %eax, %eax
    jz 3f
2:  mov 88(%rsp, %rax, 8), %r10
    mov %r10, -8(%rsp, %rax, 8)
    dec %eax
    jnz 2b
3:  .irp register, r9, r8, rcx, rdx, rsi, rdi
    push_word %\register
    .endr
    mov %rsp, %rdi
    mov %r11, %rsi
    lea 144(%rsp), %rdx
    mov 136(%rsp), %rcx
    call mpisample_mpi_dispatch
    add $136, %rsp
    .cfi_adjust_cfa_offset -136
    ret
    .cfi_endproc

.macro invoker name, stack_words, personality
begin_function \name
    .ifnb \personality
    .cfi_personality 0x1b, \personality  // DW_EH_PE_pcrel | DW_EH_PE_sdata4
    .endif
    .if \stack_words % 2 == 0
    push_word %rax
    .endif
    mov %rdi, %r11
    mov %rsi, %r10
    .irp word, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1
    .if \word <= \stack_words
    push_word 40+8*\word(%r10)
    .endif
    .endr
    mov (%r10), %rdi
    mov 8(%r10), %rsi
    mov 16(%r10), %rdx
    mov 24(%r10), %rcx
    mov 32(%r10), %r8
    mov 40(%r10), %r9
    xor %eax, %eax  // MPI_Pcontrol is variadic: no vector arguments.
    call *%r11
    add $(8 * (\stack_words | 1)), %rsp
    .cfi_def_cfa_offset 8
    ret
end_function \name
.endm

invoker mpisample_mpi_invoke, 10
#ifndef MPISAMPLE_MPI_IMPORT_COUNT
invoker mpisample_mpi_invoke_outermost, 10, mpisample_mpi_personality
invoker mpisample_mpi_invoke_outermost_with_few, 1, mpisample_mpi_personality
#endif

    .section .note.GNU-stack, "", @progbits

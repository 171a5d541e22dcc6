// See arch/redirection_stubs.hpp. The address of the redirection is in r11.

#include "arch/asm_functions.inc"
#include "arch/redirection_stubs.hpp"

    .text

.macro push_word source
    pushq \source
    .cfi_adjust_cfa_offset 8
.endm

begin_function mpisample_redirection_stubs
    .set .Lnumber, 0
    .rept REDIRECTION_COUNT
    endbr64
    lea mpisample_redirections + REDIRECTION_SIZE * .Lnumber(%rip), %r11
    jmp *(%r11)
    .balign REDIRECTION_STUB_SIZE
    .set .Lnumber, .Lnumber + 1
    .endr
end_function mpisample_redirection_stubs

begin_function mpisample_call_handler
    endbr64
    .irp register, rax, r9, r8, rcx, rdx, rsi, rdi
    push_word %\register
    .endr
    mov %rsp, %rdi
    mov %r11, %rsi
    call *REDIRECTION_HANDLER(%r11)
    movq %rdx, %xmm0
    add $56, %rsp
    .cfi_def_cfa_offset 8
    ret
end_function mpisample_call_handler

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
    movq %xmm0, %rdx
    add $(8 * (\stack_words | 1)), %rsp
    .cfi_def_cfa_offset 8
    ret
end_function \name
.endm

invoker mpisample_invoke, 10
invoker mpisample_invoke_watched, 10, mpisample_mpi_personality
invoker mpisample_invoke_watched_with_few, 1, mpisample_mpi_personality

    .section .note.GNU-stack, "", @progbits

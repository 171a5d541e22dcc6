// Frames that compilers make only now and then. Each function calls its argument.

.macro function name
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
.endm

    .text

// The CFA rests on %rbx, as in the loader's resolver.
function call_from_rbx_frame
    push %rbx
    .cfi_def_cfa_offset 16
    .cfi_offset %rbx, -16
    mov %rsp, %rbx
    .cfi_def_cfa_register %rbx
    and $-64, %rsp
    call *%rdi
    mov %rbx, %rsp
    .cfi_def_cfa_register %rsp
    pop %rbx
    .cfi_def_cfa_offset 8
    ret
    .cfi_endproc

// The CFA has to be read from memory, as in GCC's realigned frames.
function call_from_realigned_frame
    lea 8(%rsp), %r10
    .cfi_def_cfa %r10, 0
    and $-32, %rsp
    push -8(%r10)
    push %rbp
    mov %rsp, %rbp
    .cfi_escape 0x10, 6, 2, 0x76, 0
    push %r10
    .cfi_escape 0x0f, 3, 0x76, 0x78, 0x06
    push %rbx
    .cfi_escape 0x10, 3, 2, 0x76, 0x70
    xor %ebx, %ebx
    call *%rdi
    pop %rbx
    .cfi_restore %rbx
    pop %r10
    .cfi_def_cfa %r10, 0
    pop %rbp
    .cfi_restore %rbp
    lea -8(%r10), %rsp
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc

function call_from_wide_frame
    sub $0x20008, %rsp
    .cfi_def_cfa_offset 0x20010
    mov %rbp, (%rsp)
    .cfi_offset %rbp, -0x20010
    xor %ebp, %ebp
    call *%rdi
    mov (%rsp), %rbp
    .cfi_restore %rbp
    add $0x20008, %rsp
    .cfi_def_cfa_offset 8
    ret
    .cfi_endproc

// It keeps a frame pointer, which must not tempt the unwinder.
    .globl call_without_unwind_info
call_without_unwind_info:
    push %rbp
    mov %rsp, %rbp
    call *%rdi
    pop %rbp
    ret

// Calls with the trap flag set, so that SIGTRAP follows each instruction.
function call_single_stepped
    pushf
    .cfi_def_cfa_offset 16
    pushf
    .cfi_def_cfa_offset 24
    orl $0x100, (%rsp)
    popf
    .cfi_def_cfa_offset 16
    call *%rdi
    popf
    .cfi_def_cfa_offset 8
    ret
    .cfi_endproc

    .section .note.GNU-stack, "", @progbits

// Function entries of every shape that a patch has to handle or refuse. Each takes and gives a long.

.macro function name, alignment=4
    .p2align \alignment
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

    .text

function shape_tiny
    mov %rdi, %rax
    ret
end shape_tiny

function shape_rip_relative
    addq $3, counter(%rip)
    mov counter(%rip), %rax
    ret
end shape_rip_relative

function shape_early_branch
    test %edi, %edi
    jz 1f
    lea 7(%rdi), %rax
    ret
1:  mov $-1, %rax
    ret
end shape_early_branch

function shape_early_call
    push %rbx
    .cfi_def_cfa_offset 16
    call helper
    pop %rbx
    .cfi_def_cfa_offset 8
    ret
end shape_early_call

function shape_early_indirect_call
    push %rbx
    .cfi_def_cfa_offset 16
    call *helper_pointer(%rip)
    pop %rbx
    .cfi_def_cfa_offset 8
    ret
end shape_early_indirect_call

function shape_only_a_jump
    jmp helper
end shape_only_a_jump

function shape_early_loop
    xor %eax, %eax
1:  add %rdi, %rax
    dec %rdi
    jg 1b
    ret
end shape_early_loop

function shape_loop_at_entry
1:  sub $3, %rdi
    jg 1b
    mov %rdi, %rax
    ret
end shape_loop_at_entry

// Keeps values in scratch registers across a call, on a stack that is not aligned, as -fipa-ra may.
function shape_keeps_scratch
    .irp name, rcx, rdx, rsi, r8, r9, r10, r11
    lea 1(%rdi), %\name
    .endr
    movq %rdi, %xmm15
    call shape_tiny
    .irp name, rdi, rcx, rdx, rsi, r8, r9, r10, r11
    add %\name, %rax
    .endr
    movq %xmm15, %rcx
    add %rcx, %rax
    ret
end shape_keeps_scratch

function refused_short
    mov %rdi, %rax
    ret
end refused_short

function refused_jumped_into, 0
    xor %edi, %edi
.Lside_entry:
    lea 5(%rdi), %rax
    ret
end refused_jumped_into

function shape_jumps_aside
    add $100, %rdi
    jmp .Lside_entry
end shape_jumps_aside

function refused_table_target
    xor %eax, %eax
.Lagain:
    inc %rax
    dec %rdi
    setg %cl
    movzbl %cl, %ecx
    lea .Ltable(%rip), %rdx
    movslq (%rdx,%rcx,4), %rcx
    add %rdx, %rcx
    jmp *%rcx
.Ldone:
    ret
end refused_table_target

function refused_loop_with_call
    push %rax
    .cfi_def_cfa_offset 16
1:  dec %rdi
    call helper
    test %rdi, %rdi
    jg 1b
    pop %rcx
    .cfi_def_cfa_offset 8
    ret
end refused_loop_with_call

function refused_jrcxz
    mov %edi, %ecx
    jrcxz 1f
    inc %rcx
1:  mov %rcx, %rax
    ret
end refused_jrcxz

function refused_reads_return_address
    mov (%rsp), %rax
    movzbl (%rax), %eax
    ret
end refused_reads_return_address

function refused_jumps_to_reader
    add $1, %rdi
    jmp refused_reads_return_address
end refused_jumps_to_reader

    .p2align 4
helper:
    .cfi_startproc
    lea (%rdi,%rdi), %rax
    ret
    .cfi_endproc

    .section .rodata
.Ltable:
    .long .Ldone - .Ltable, .Lagain - .Ltable

    .data
counter:
    .quad 0
helper_pointer:
    .quad helper

    .section .note.GNU-stack, "", @progbits

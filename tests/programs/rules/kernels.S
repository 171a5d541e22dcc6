// The frames of hand-written assembly, without unwind rules.

.macro function name
    .globl \name
    .type \name, @function
\name:
.endm

.macro spin
    xor %ebp, %ebp
1:  dec %rdi
    jnz 1b
.endm

    .text
function pushes
    push %rbx
    push %rbp
    sub $40, %rsp
    spin
    add $40, %rsp
    pop %rbp
    pop %rbx
    ret
    .size pushes, . - pushes

function sp_in_register
    sub $16, %rsp
    mov %rbx, (%rsp)
    mov %rbp, 8(%rsp)
    mov %rsp, %rbx
    sub $0x7000, %rsp
    and $-4096, %rsp
    spin
    mov %rbx, %rsp
    mov (%rsp), %rbx
    mov 8(%rsp), %rbp
    add $16, %rsp
    ret
    .size sp_in_register, . - sp_in_register

function sp_on_stack
    mov %rsp, %rax
    and $-64, %rsp
    sub $64, %rsp
    mov %rax, 8(%rsp)
    mov %rbp, 16(%rsp)
    xor %eax, %eax
    spin
    mov 16(%rsp), %rbp
    mov 8(%rsp), %rsp
    ret
    .size sp_on_stack, . - sp_on_stack

function local_call
    push %rbp
    call 2f
    pop %rbp
    ret
2:  push %rbx
    spin
    pop %rbx
    ret
    .size local_call, . - local_call

// The loop is reached with two depths of stack, so no rule holds in it.
function two_depths
    xor %eax, %eax
    test $1, %dil
    jnz 1f
    push %rax
    mov $8, %eax
1:  dec %rdi
    jnz 1b
    add %rax, %rsp
    ret
    .size two_depths, . - two_depths

// As in GMP: all that follows the jump is reached only by it.
function computed_jump
    push %rbx
    lea 2f(%rip), %rbx
    jmp *%rbx
    pop %rbx
    ret
2:  dec %rdi
    jnz 2b
    pop %rbx
    ret
    .size computed_jump, . - computed_jump

function naps
    push %rbx
    xor %esi, %esi
    mov $35, %eax  // nanosleep
    syscall
    pop %rbx
    ret
    .size naps, . - naps

    .section .note.GNU-stack, "", @progbits

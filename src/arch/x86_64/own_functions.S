// The agent's own copies of the libc functions that it calls while sampling. A sanitizer would intercept libc's and
// report our memory as the program's races, and libfaketime would move our clock.

#include <sys/syscall.h>

#include "arch/asm_functions.inc"

    .text

begin_function memmove
    mov %rdi, %rax
    sub %rsi, %rax
    cmp %rdx, %rax
    jae memcpy
1:  movzbl -1(%rsi, %rdx), %eax
    mov %al, -1(%rdi, %rdx)
    dec %rdx
    jnz 1b
    mov %rdi, %rax
    ret
end_function memmove

begin_function memcpy
    mov %rdi, %rax
    mov %rdx, %rcx
    rep movsb
    ret
end_function memcpy

begin_function memset
    mov %rdi, %r8
    mov %esi, %eax
    mov %rdx, %rcx
    rep stosb
    mov %r8, %rax
    ret
end_function memset

begin_function memcmp
    xor %eax, %eax
    xor %ecx, %ecx
1:  cmp %rdx, %rcx
    je 2f
    movzbl (%rdi, %rcx), %eax
    movzbl (%rsi, %rcx), %r8d
    inc %rcx
    sub %r8d, %eax
    jz 1b
2:  ret
end_function memcmp

begin_function strlen
    mov $-1, %rax
1:  inc %rax
    cmpb $0, (%rdi, %rax)
    jne 1b
    ret
end_function strlen

begin_function clock_gettime
    mov mpisample_vdso_clock(%rip), %rax
    test %rax, %rax
    jz 1f
    jmp *%rax
1:  mov $SYS_clock_gettime, %eax
    syscall
    ret
end_function clock_gettime

    .section .note.GNU-stack, "", @progbits

#include <sys/syscall.h>

#include "arch/asm_functions.inc"

    .text

// void mpisample_call_on_stack(void (*function)(void*), void* argument, void* stack_top)
begin_function mpisample_call_on_stack
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    mov %rdx, %rsp
    mov %rdi, %rax
    mov %rsi, %rdi
    call *%rax
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    ret
end_function mpisample_call_on_stack

// void mpisample_enter_handler(int signal, siginfo_t*, ucontext_t*, handler, const sigset_t* mask)
// The context lies in a signal frame, just above the handler's return address. This moves to that frame's stack before
// it unblocks any signal.
begin_function mpisample_enter_handler
    mov (%r8), %r8
    lea -8(%rdx), %rsp
    mov %r8, -8(%rsp)
    mov %edi, %r8d
    mov %rsi, %r9
    mov %rcx, -16(%rsp)
    mov $SYS_rt_sigprocmask, %eax
    mov $2, %edi  // SIG_SETMASK
    lea -8(%rsp), %rsi
    xor %edx, %edx
    mov $8, %r10d
    syscall
    mov %r8d, %edi
    mov %r9, %rsi
    lea 8(%rsp), %rdx
    xor %eax, %eax
    jmp *-16(%rsp)
end_function mpisample_enter_handler

// long mpisample_start_thread(long flags, void* stack_top, void (*function)(void*), void* word, void* argument)
begin_function mpisample_start_thread
    mov %rdx, %r9
    mov %rcx, %r10
    mov $SYS_clone, %eax
    syscall
    test %rax, %rax
    jz 1f
    ret
1:  .cfi_undefined %rip
    mov %r8, %rdi
    call *%r9
    xor %edi, %edi
    mov $SYS_exit, %eax
    syscall
end_function mpisample_start_thread

// These functions save or replace their caller's registers and signal mask. So the stubs must jump to them with no
// frame of ours left on the stack.
.macro context_call name, saves_mask
    begin_exported_function \name
    endbr64
    .irp register, rdi, rsi, rdx
    push %\register
    .cfi_adjust_cfa_offset 8
    .endr
    mov \saves_mask, %edi
    call mpisample_prepare_saving
    .irp register, rdx, rsi, rdi
    pop %\register
    .cfi_adjust_cfa_offset -8
    .endr
    jmp *mpisample_next_\name(%rip)
    end_function \name
.endm

context_call __sigsetjmp, %esi
context_call setjmp, $1
context_call getcontext, $1
context_call setcontext, $1
context_call swapcontext, $1

    .symver mpisample_old_sigvec, sigvec@GLIBC_2.2.5
begin_exported_function mpisample_old_sigvec
    endbr64
    jmp mpisample_sigvec
end_function mpisample_old_sigvec

// /proc/PID/syscall shows only the sp and pc of a sleeping thread. But a caller that was compiled without optimisation,
// or has variable-length arrays, cannot be unwound without rbp. These stubs save it on the stack, and do nothing else.
.macro blocking_call name
    begin_exported_function \name
    endbr64
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov mpisample_next_\name(%rip), %r11
    test %r11, %r11
    jnz 1f
    call find_targets
    mov mpisample_next_\name(%rip), %r11
1:  call *%r11
    pop %rbp
    .cfi_def_cfa_offset 8
    .cfi_restore %rbp
    ret
    end_function \name
.endm

    .globl mpisample_blocking_calls_begin, mpisample_blocking_calls_end
    .hidden mpisample_blocking_calls_begin, mpisample_blocking_calls_end
mpisample_blocking_calls_begin:
    int3  // Keeps the label apart from the first stub, which would otherwise have two names.
#define BLOCKING_CALL(name) blocking_call name
#include "arch/blocking_calls.inc"
mpisample_blocking_calls_end:
    int3

// Looks up libc's functions, for a call that comes before the agent has started. It preserves the argument registers.
    .type find_targets, @function
find_targets:
    .cfi_startproc
    .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
    push %\register
    .cfi_adjust_cfa_offset 8
    .endr
    call mpisample_find_blocking_calls
    .irp register, rax, r9, r8, rcx, rdx, rsi, rdi
    pop %\register
    .cfi_adjust_cfa_offset -8
    .endr
    ret
end_function find_targets

    .section .note.GNU-stack, "", @progbits

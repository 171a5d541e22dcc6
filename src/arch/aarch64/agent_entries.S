// Unlike on x86-64, the blocking calls need no stubs: any libc function that has a frame saves x29 in it.

#include <sys/syscall.h>

#include "arch/aarch64/frames.inc"

    .text

// void mpisample_call_on_stack(void (*function)(void*), void* argument, void* stack_top)
begin_function mpisample_call_on_stack
    open_frame 16
    .cfi_def_cfa_register x29
    mov sp, x2
    mov x16, x0
    mov x0, x1
    blr x16
    mov sp, x29
    .cfi_def_cfa_register sp
    close_frame 16
    ret
end_function mpisample_call_on_stack

// void mpisample_enter_handler(int signal, siginfo_t*, ucontext_t*, handler, const sigset_t* mask)
// The siginfo is the start of a signal frame. This moves to that frame's stack before it unblocks any signal.
    .set saved_x29, 416  // The offset of x29 in a ucontext_t. With x30 after it, it forms a frame record.
begin_function mpisample_enter_handler
    ldr x4, [x4]
    mov w9, w0
    mov x10, x2
    mov x16, x3
    add x29, x2, #saved_x29
    adr x30, return_from_handler
    mov sp, x1
    str x4, [sp, #-16]!
    .cfi_def_cfa_offset 16
    mov x0, #2  // SIG_SETMASK
    mov x1, sp
    mov x2, #0
    mov x3, #8
    mov x8, #SYS_rt_sigprocmask
    svc #0
    add sp, sp, #16
    .cfi_def_cfa_offset 0
    mov w0, w9
    mov x1, sp
    mov x2, x10
    br x16
end_function mpisample_enter_handler

// Unwinders recognise a signal return by these two instructions, but only if no FDE covers them or the one before.
    nop
    .type return_from_handler, @function
return_from_handler:
    mov x8, #SYS_rt_sigreturn
    svc #0
    .size return_from_handler, . - return_from_handler

// long mpisample_start_thread(long flags, void* stack_top, void (*function)(void*), void* word, void* argument)
begin_function mpisample_start_thread
    mov x16, x2
    mov x9, x4
    mov x4, x3
    mov x8, #SYS_clone
    svc #0
    cbz x0, 1f
    ret
1:  .cfi_undefined x30
    mov x29, #0
    mov x0, x9
    blr x16
    mov x0, #0
    mov x8, #SYS_exit
    svc #0
end_function mpisample_start_thread

// These functions save or replace their caller's registers and signal mask. So the stubs must jump to them with no
// frame of ours left on the stack.
.macro context_call name, saves_mask
    begin_exported_function \name
    open_frame 32
    stp x0, x1, [sp, #16]
    mov w0, \saves_mask
    bl mpisample_prepare_saving
    ldp x0, x1, [sp, #16]
    close_frame 32
    load_variable x16, mpisample_next_\name
    br x16
    end_function \name
.endm

context_call __sigsetjmp, w1
context_call setjmp, 1
context_call getcontext, 1
context_call setcontext, 1
context_call swapcontext, 1

    .symver mpisample_old_sigvec, sigvec@GLIBC_2.17
begin_exported_function mpisample_old_sigvec
    b mpisample_sigvec
end_function mpisample_old_sigvec

    .section .note.GNU-stack, "", @progbits

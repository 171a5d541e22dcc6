#pragma once

// What the agent needs from each CPU to intercept calls.
//
//   VectorRegisters             save() and restore() of the registers that the agent's own code never uses
//   save_frame_pointer()        makes the calling function save the frame pointer on its stack
//   callers_stack_pointer()     the calling function's CFA
//   stack_pointer_in(buffer)    the stack pointer that a longjmp to this glibc jmp_buf restores

#include <ucontext.h>

#include <csignal>

#include "this_cpu/calls.hpp"

// The following are defined in agent_entries.S.

/// A raw clone() that runs `function(argument)` on the given stack. The kernel clears `word` when the thread has
/// exited.
extern "C" long mpisample_start_thread(long flags, void* stack_top, void (*function)(void*), void* word,
                                       void* argument);

extern "C" void mpisample_call_on_stack(void (*function)(void*), void* argument, void* stack_top);

extern "C" [[noreturn]] void mpisample_enter_handler(int signal, siginfo_t* info, ucontext_t* context,
                                                     void (*handler)(int, siginfo_t*, void*), const sigset_t* mask);

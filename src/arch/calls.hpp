#pragma once

// What the agent needs to step into other code's calls on this CPU.
//
//   VectorRegisters             save() and restore() of all that the agent's own code leaves alone
//   save_frame_pointer()        makes the calling function put the frame pointer on its stack
//   callers_stack_pointer()     the calling function's CFA
//   stack_pointer_in(buffer)    the one that a longjmp to this jmp_buf of glibc's restores

#include <ucontext.h>

#include <csignal>

#include "this_cpu/calls.hpp"

// In agent_entries.S.

/// clone(). The kernel clears `word` when the function has returned.
extern "C" long mpisample_start_thread(long flags, void* stack_top, void (*function)(void*), void* word,
                                       void* argument);

extern "C" void mpisample_call_on_stack(void (*function)(void*), void* argument, void* stack_top);

extern "C" [[noreturn]] void mpisample_enter_handler(int signal, siginfo_t* info, ucontext_t* context,
                                                     void (*handler)(int, siginfo_t*, void*), const sigset_t* mask);

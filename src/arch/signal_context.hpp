#pragma once

// How the kernel delivers a signal on this CPU.
//
//   SignalFrame     the frame that it pushes for a handler, and how to move that to another stack
//   KernelAction    the kernel's struct sigaction, which differs from libc's
//   Interruption    whether the thread was in a system call, and how to make that call fail

#include "this_cpu/signal_context.hpp"

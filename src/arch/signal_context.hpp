#pragma once

// How the kernel delivers a signal on this CPU.
//
//   SignalFrame     what it puts on a stack for a handler, and how to move that to another stack
//   KernelAction    its own struct sigaction
//   Interruption    whether the thread was in a system call, and how to make that call fail

#include "this_cpu/signal_context.hpp"

#pragma once

namespace mpisample::record {

/// Whether this kernel holds back a CPU timer's signal until the thread returns to user code, so that it interrupts no
/// system call. True only on proof. Finding out takes about one tick of the kernel, most of it asleep.
/// Call it while the process has one thread: it borrows a signal.
bool kernel_defers_timers();

}  // namespace mpisample::record

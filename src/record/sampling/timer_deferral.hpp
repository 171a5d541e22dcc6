#pragma once

namespace mpisample::record {

/// Whether this kernel holds back a CPU timer's signal until the thread returns to user mode, so that it interrupts no
/// system call. In doubt it returns false. The test takes about one kernel tick, most of it asleep. Call it while the
/// process has only one thread, since it changes a signal's handler.
bool kernel_defers_timers();

}  // namespace mpisample::record

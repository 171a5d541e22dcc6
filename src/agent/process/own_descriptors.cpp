#include "agent/process/own_descriptors.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <atomic>

#include "agent/process/process.hpp"
#include "agent/process/scratch.hpp"
#include "arch/calls.hpp"
#include "arch/system_call.hpp"

namespace mpisample::agent {
namespace {

struct HelperJob {
    void (*function)(void*);
    void* argument;
    bool is_done = false;
    std::atomic<int> is_running = 1;
};

/// Gives the calling thread a private descriptor table. An empty one (Linux 5.9) is better than a copy, since closing
/// the copies would flush the program's files.
bool leave_descriptor_table() {
    constexpr long close_range_unshare = 2;
    return system_call(close_range_call, 0, ~0U, close_range_unshare) == 0 ||
           system_call(SYS_unshare, CLONE_FILES) == 0;
}

void run_helper_job(void* data) {
    auto& job = *static_cast<HelperJob*>(data);
    if (!leave_descriptor_table()) return;
    job.function(job.argument);
    job.is_done = true;
}

}  // namespace

// /proc/self/task has a link count of 2 plus the number of threads.
bool is_only_thread() {
    struct stat status {};
    return system_call(SYS_newfstatat, AT_FDCWD, "/proc/self/task", &status, 0) == 0 && status.st_nlink == 3;
}

// The helper is a thread, not a process. A process could be reaped by the program's wait(), or become the init of a new
// pid namespace, which would end with it.
bool run_with_own_descriptors(void (*function)(void*), void* argument) {
    const AllSignalsBlocked blocked;
    const Scratch memory(64 * 1024);
    const std::span stack = memory.as<char>();
    if (stack.empty()) return false;
    if (is_only_thread()) {
        mpisample_call_on_stack(function, argument, stack.data() + stack.size());
        return true;
    }
    constexpr long flags =
        CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_CHILD_CLEARTID;
    HelperJob job{function, argument};
    if (mpisample_start_thread(flags, stack.data() + stack.size(), run_helper_job, &job.is_running, &job) < 0)
        return false;
    while (job.is_running != 0) system_call(SYS_futex, &job.is_running, FUTEX_WAIT, 1, nullptr);
    return job.is_done;
}

}  // namespace mpisample::agent

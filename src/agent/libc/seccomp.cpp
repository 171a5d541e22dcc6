// Keeps the agent from breaking a program that installs a seccomp filter.
//
// Such a program has allowed the system calls that it needs, and knows nothing of ours. So the agent analyses each
// filter before it is installed. If the filter could kill the program for one of our calls, or deny one that sampling
// needs, the agent "withdraws" from the whole process: it stops its timers and events, restores the program's signal
// handlers and masks, and makes no system call from then on. The wrapper then samples the process with the ring engine.

#include "agent/libc/seccomp.hpp"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <charconv>

#include "agent/libc/seccomp_filter.hpp"
#include "agent/process/activity.hpp"
#include "agent/process/next.hpp"
#include "agent/process/own_descriptors.hpp"
#include "agent/process/process.hpp"
#include "agent/sampling/signal_stacks.hpp"
#include "agent/sampling/signals.hpp"
#include "agent/tracing/tracing.hpp"
#include "arch/system_call.hpp"

namespace mpisample::agent {
namespace {

// A test checks that these two lists have every system call in the agent's source.

/// The filter must allow these. Without them, sampling or the program's own signals would go wrong.
constexpr long needed_calls[] = {SYS_clock_gettime,
                                 SYS_futex,
                                 SYS_getpid,
                                 SYS_getppid,
                                 SYS_getrusage,
                                 SYS_gettid,
                                 SYS_mmap,
                                 SYS_mprotect,
                                 SYS_mremap,
                                 SYS_munmap,
                                 SYS_rt_sigaction,
                                 SYS_rt_sigpending,
                                 SYS_rt_sigreturn,
                                 SYS_rt_sigprocmask,
                                 SYS_rt_sigtimedwait,
                                 SYS_rt_tgsigqueueinfo,
                                 SYS_sigaltstack,
                                 SYS_timer_delete,
                                 SYS_timer_settime};

/// The filter may fail these with an error, which only costs the agent some features.
constexpr long optional_calls[] = {SYS_clone,
                                   SYS_close,
                                   SYS_connect,
                                   SYS_exit,
                                   SYS_faccessat,
                                   SYS_fgetxattr,
                                   SYS_fstat,
                                   SYS_getcwd,
                                   SYS_getegid,
                                   SYS_geteuid,
                                   SYS_getgid,
                                   SYS_getsockopt,
                                   SYS_getuid,
                                   SYS_kill,
                                   SYS_madvise,
                                   SYS_mlock,
                                   SYS_mlock2,
                                   SYS_mlockall,
                                   SYS_munlock,
                                   SYS_munlockall,
                                   SYS_nanosleep,
                                   SYS_newfstatat,
                                   SYS_openat,
                                   SYS_prctl,
                                   SYS_pread64,
                                   SYS_prlimit64,
                                   SYS_process_vm_readv,
                                   SYS_process_vm_writev,
                                   SYS_read,
                                   SYS_readlinkat,
                                   SYS_recvfrom,
                                   SYS_recvmsg,
                                   SYS_rt_sigqueueinfo,
                                   SYS_sendto,
                                   SYS_set_tid_address,
                                   SYS_setsockopt,
                                   SYS_socket,
                                   SYS_statfs,
                                   SYS_timer_create,
                                   SYS_unshare,
                                   close_range_call};

bool is_safe_for_agent(std::span<const sock_filter> filter) {
    const auto is_allowed = [&](long call) { return worst_verdict(filter, call) == FilterVerdict::allows; };
    const auto is_harmless = [&](long call) { return worst_verdict(filter, call) != FilterVerdict::interferes; };
    return std::ranges::all_of(needed_calls, is_allowed) && std::ranges::all_of(optional_calls, is_harmless);
}

/// Waits for about two seconds at most, since the thread that is waited for may be stopped.
template <typename Test>
void wait_while(Test holds) {
    constexpr timespec sleep_time{0, 100'000};
    for (int sleep_count = 0; holds() && sleep_count < 20000; ++sleep_count)
        arch::raw_system_call(SYS_nanosleep, &sleep_time, nullptr);
}

/// A flag set by the handler would not do, since a thread can be preempted before the handler's first instruction. So
/// this reads the thread's signal mask from /proc. Only our handler blocks every signal that can be blocked, including
/// the two that libc reserves.
bool is_in_sampling_handler(pid_t tid) {
    constexpr std::string_view folder = "/proc/self/task/", file = "/status", mask = "SigBlk:\tfffffffffffbfeff";
    std::array<char, 64> path{};
    char* const end = std::to_chars(std::ranges::copy(folder, path.data()).out, path.end(), tid).ptr;
    std::ranges::copy(file, end);
    std::array<char, 8192> status;
    const long fd = system_call(SYS_openat, AT_FDCWD, path.data(), O_RDONLY | O_CLOEXEC);
    const long size = system_call(SYS_read, fd, status.data(), status.size());
    system_call(SYS_close, fd);
    return size > 0 &&
           std::search(status.data(), status.data() + size, mask.begin(), mask.end()) < status.data() + size;
}

/// Waits until no other thread is in our handler: even returning from it takes a system call, rt_sigreturn.
void wait_for_samples_to_end() {
    const channel::Channel& shared = *this_process.channel;
    for (const channel::Slot& slot : shared.touched_slots()) {
        if (slot.is_given_up && this_process.owns(slot) && &slot != own_slot)
            run_with_own_descriptors([&] { wait_while([&] { return is_in_sampling_handler(slot.tid); }); });
    }
}

/// For the child of a vfork, which shares the flag with a parent that has no filter. The flag must be cleared when the
/// child execs or exits. The kernel does that if it is made the child's clear_child_tid word: see set_tid_address(2),
/// and mm_release() in kernel/fork.c.
void forbid_calls_until_exec() {
    void* programs_word = nullptr;
    system_call(SYS_prctl, PR_GET_TID_ADDRESS, &programs_word);
    if (programs_word == nullptr) system_call(SYS_set_tid_address, &system_calls_are_forbidden);
    system_calls_are_forbidden = true;
}

void withdraw() {
    if (this_process.channel == nullptr) {
        system_calls_are_forbidden = true;
        return;
    }
    if (!this_process.is_own()) return forbid_calls_until_exec();
    this_process.has_withdrawn = this_process.channel->has_confined_process = true;
    tracing::set_paused(tracing::PauseReason::seccomp, true);
    const auto threads_start_or_end = [] { return Activity::under_way > 0; };
    wait_while(threads_start_or_end);  // Let starting threads arm their triggers, so that the next line finds them.
    Triggers::disarm_all_threads();
    remove_sampling_handler();
    wait_for_samples_to_end();
    remove_relays();
    hand_mask_to_kernel();
    system_calls_are_forbidden = true;
    wait_while(threads_start_or_end);  // A thread may have tested the flag just before it was set.
}

/// The address may be bad on purpose: libseccomp passes null to find out whether the kernel has the operation.
void before_filter(long address) {
    if (!is_readable(address) || !is_readable(address + offsetof(sock_fprog, filter))) return;
    const auto& program = *reinterpret_cast<const sock_fprog*>(address);
    const std::span filter(program.filter, program.len);
    const auto is_there = [](const sock_filter& step) { return is_readable(reinterpret_cast<std::uintptr_t>(&step)); };
    if (filter.empty() || filter.size() > BPF_MAXINSNS || !is_there(filter.front()) || !is_there(filter.back())) return;
    if (!is_safe_for_agent(filter)) withdraw();
}

}  // namespace

void before_seccomp(long operation, long flags, long filter) {
    constexpr unsigned set_strict_mode = 0, set_filter = 1;  // Older headers lack them.
    if (static_cast<unsigned>(operation) == set_filter) before_filter(filter);
    if (static_cast<unsigned>(operation) == set_strict_mode && static_cast<unsigned>(flags) == 0 && filter == 0)
        withdraw();
}

void before_prctl(long option, long mode, long filter) {
    if (static_cast<int>(option) != PR_SET_SECCOMP) return;
    if (mode == SECCOMP_MODE_STRICT) withdraw();
    if (mode == SECCOMP_MODE_FILTER) before_filter(filter);
}

MPISAMPLE_INTERPOSE int interposed_prctl(int, long, long, long, long) __asm__("prctl");

int interposed_prctl(int option, long first, long second, long third, long fourth) {
    before_prctl(option, first, second);
    return next().prctl(option, first, second, third, fourth);
}

}  // namespace mpisample::agent

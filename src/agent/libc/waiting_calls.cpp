// Interposes the blocking calls that fail with EINTR after any signal handler, even one with SA_RESTART (see
// signal(7)). Without the agent the program would have no handler for the sampling signal, and these calls would not
// fail. So a call that only our handler has interrupted is repeated, with what is left of its timeout.

#include <sys/syscall.h>

#include <algorithm>

#include "agent/process/next.hpp"
#include "agent/process/process.hpp"
#include "agent/sampling/signal_masks.hpp"
#include "agent/sampling/signal_stacks.hpp"
#include "agent/sampling/signals.hpp"
#include "arch/calls.hpp"
#include "arch/system_call.hpp"
#include "base/clock.hpp"

// These get their own section, by which the tracer tells that their calls into libc are made for the program.
#define MPISAMPLE_WAIT MPISAMPLE_INTERPOSE [[gnu::flatten, gnu::section("mpisample_waits")]]

extern "C" [[noreturn]] void __chk_fail();

namespace mpisample::agent {
namespace {

class Wait {
public:
    /// Reading the clock may take a system call, so it is skipped once those are forbidden. No samples come then.
    explicit Wait(bool is_timed = false)
        : start_ns_(is_timed && !system_calls_are_forbidden ? base::monotonic_ns() : 0) {
        arch::save_frame_pointer();
    }

    /// Call it after each attempt. Returns true if only our handler has interrupted the call, which must be repeated.
    bool goes_on(bool was_interrupted) {
        const ThreadSignals& now = thread_signals;
        if (!was_interrupted || now.calls_interrupted == before_.calls_interrupted ||
            now.handlers_run != before_.handlers_run || has_unknown_handler()) {
            return false;
        }
        before_.calls_interrupted = now.calls_interrupted;
        errno = errno_before_;
        start_again();
        return true;
    }

    void start_again() { passed_ns_ = base::monotonic_ns() - start_ns_; }

    /// Repeats a call that reports failure by -1 and errno.
    template <typename Call>
    auto repeat(Call call) {
        for (;;) {
            const auto result = call();
            if (!goes_on(result == -1 && errno == EINTR)) return result;
        }
    }

    int left_ms(int timeout) const {
        return timeout <= 0 ? timeout : static_cast<int>(std::max<long>(0, timeout - passed_ns_ / base::ns_per_ms));
    }

    /// The time that is left. The first attempt gets the program's own pointer, so a bad one fails as it would without
    /// us.
    const timespec* left(const timespec* timeout) {
        if (timeout == nullptr || passed_ns_ == 0) return timeout;
        const timespec passed = base::to_timespec(passed_ns_);
        left_ = {timeout->tv_sec - passed.tv_sec, timeout->tv_nsec - passed.tv_nsec};
        if (left_.tv_nsec < 0) left_ = {left_.tv_sec - 1, left_.tv_nsec + base::ns_per_second};
        if (left_.tv_sec < 0) left_ = {};
        return &left_;
    }

private:
    ThreadSignals before_ = thread_signals;
    int errno_before_ = errno;
    std::int64_t start_ns_;
    std::int64_t passed_ns_ = 0;
    timespec left_{};
};

/// For calls such as ppoll, which replace the mask while they wait. If the new mask unblocks the sampling signal, the
/// pretence of blocking it is suspended, so that the program's own signal is delivered during the wait.
template <typename Call>
int repeat_with_mask(Wait& wait, const sigset_t* mask, Call call) {
    const RealMask real(mask != nullptr && pretends_to_block() && sigismember(mask, sampling_signal) == 0);
    return wait.repeat(call);
}

int wait_in_poll(pollfd* fds, nfds_t count, int timeout) {
    Wait wait(timeout > 0);
    return wait.repeat([&] { return next().poll(fds, count, wait.left_ms(timeout)); });
}

int wait_in_ppoll(pollfd* fds, nfds_t count, const timespec* timeout, const sigset_t* mask) {
    Wait wait(timeout != nullptr);
    return repeat_with_mask(wait, mask, [&] { return next().ppoll(fds, count, wait.left(timeout), mask); });
}

int suspend(const sigset_t* mask) {
    Wait wait;
    return repeat_with_mask(wait, mask, [&] { return next().sigsuspend(mask); });
}

int suspend_without(int signal) {
    sigset_t mask;
    return change_program_mask(SIG_BLOCK, nullptr, &mask) != 0 || sigdelset(&mask, signal) != 0 ? -1 : suspend(&mask);
}

int suspend_with_bsd_mask(int bits) {
    const sigset_t mask = from_bsd_mask(bits);
    return suspend(&mask);
}

/// sigtimedwait() that skips our samples. One can be pending where the signal is really blocked, as in some handlers.
int take_signal(const sigset_t* set, siginfo_t* info, const timespec* timeout) {
    siginfo_t own;
    if (info == nullptr) info = &own;
    for (Wait wait(timeout != nullptr);; wait.start_again()) {
        const int signal = wait.repeat([&] { return next().sigtimedwait(set, info, wait.left(timeout)); });
        if (signal == sampling_signal && this_process.channel != nullptr && is_sample(*info)) continue;
        if (signal > 0) log_received_signal(*info);
        return signal;
    }
}

/// `sleep` takes the arguments of nanosleep, and `is_interruption` tells from its result whether a signal ended it.
template <typename Sleep, typename Test>
int sleep_on(const timespec* request, timespec* rest, Sleep sleep, Test is_interruption) {
    timespec own;
    if (rest == nullptr) rest = &own;
    for (Wait wait;; request = rest) {
        const int result = sleep(request, rest);
        if (!wait.goes_on(is_interruption(result))) return result;
    }
}

bool failed_by_signal(int result) {
    return result == -1 && errno == EINTR;
}

}  // namespace

MPISAMPLE_WAIT int poll(pollfd* fds, nfds_t count, int timeout) {
    return wait_in_poll(fds, count, timeout);
}

MPISAMPLE_WAIT int __poll_chk(pollfd* fds, nfds_t count, int timeout, std::size_t size) {
    if (size / sizeof *fds < count) __chk_fail();
    return wait_in_poll(fds, count, timeout);
}

MPISAMPLE_WAIT int ppoll(pollfd* fds, nfds_t count, const timespec* timeout, const sigset_t* mask) {
    return wait_in_ppoll(fds, count, timeout, mask);
}

MPISAMPLE_WAIT int __ppoll_chk(pollfd* fds, nfds_t count, const timespec* timeout, const sigset_t* mask,
                               std::size_t size) {
    if (size / sizeof *fds < count) __chk_fail();
    return wait_in_ppoll(fds, count, timeout, mask);
}

/// Linux updates `timeout` to the time that is left, so the call can be repeated as it is.
MPISAMPLE_WAIT int select(int count, fd_set* reads, fd_set* writes, fd_set* errors, timeval* timeout) {
    return Wait().repeat([&] { return next().select(count, reads, writes, errors, timeout); });
}

MPISAMPLE_WAIT int pselect(int count, fd_set* reads, fd_set* writes, fd_set* errors, const timespec* timeout,
                           const sigset_t* mask) {
    Wait wait(timeout != nullptr);
    return repeat_with_mask(wait, mask,
                            [&] { return next().pselect(count, reads, writes, errors, wait.left(timeout), mask); });
}

MPISAMPLE_WAIT int epoll_wait(int fd, epoll_event* events, int count, int timeout) {
    Wait wait(timeout > 0);
    return wait.repeat([&] { return next().epoll_wait(fd, events, count, wait.left_ms(timeout)); });
}

MPISAMPLE_WAIT int epoll_pwait(int fd, epoll_event* events, int count, int timeout, const sigset_t* mask) {
    Wait wait(timeout > 0);
    return repeat_with_mask(wait, mask,
                            [&] { return next().epoll_pwait(fd, events, count, wait.left_ms(timeout), mask); });
}

MPISAMPLE_EXPORT_VERSION(epoll_pwait2, "GLIBC_2.35");
MPISAMPLE_WAIT int mpisample_versioned_epoll_pwait2(int fd, epoll_event* events, int count, const timespec* timeout,
                                                    const sigset_t* mask) {
    Wait wait(timeout != nullptr);
    return repeat_with_mask(wait, mask,
                            [&] { return next().epoll_pwait2(fd, events, count, wait.left(timeout), mask); });
}

MPISAMPLE_WAIT int nanosleep(const timespec* request, timespec* rest) {
    return sleep_on(request, rest, next().nanosleep, failed_by_signal);
}

MPISAMPLE_WAIT int clock_nanosleep(clockid_t clock, int flags, const timespec* request, timespec* rest) {
    const auto sleep = [&](const timespec* time, timespec* left) {
        return next().clock_nanosleep(clock, flags, (flags & TIMER_ABSTIME) != 0 ? request : time, left);
    };
    return sleep_on(request, rest, sleep, [](int result) { return result == EINTR; });
}

MPISAMPLE_EXPORT_VERSION(thrd_sleep, "GLIBC_2.28");
MPISAMPLE_WAIT int mpisample_versioned_thrd_sleep(const timespec* request, timespec* rest) {
    return sleep_on(request, rest, next().thrd_sleep, [](int result) { return result == -1; });
}

MPISAMPLE_WAIT int usleep(useconds_t microseconds) {
    const timespec whole = base::to_timespec(microseconds * 1000L);
    Wait wait(true);
    return wait.repeat([&] {
        const timespec* left = wait.left(&whole);
        return left == &whole ? next().usleep(microseconds) : next().nanosleep(left, nullptr);
    });
}

MPISAMPLE_WAIT unsigned sleep(unsigned seconds) {
    const timespec whole{seconds, 0};
    Wait wait(true);
    // sleep() returns whole seconds, so its result is 0 after an interruption in the last second too. Hence errno.
    const unsigned result = next().sleep(seconds);
    if (!wait.goes_on(errno == EINTR)) return result;
    timespec rest{};
    const bool is_complete = wait.repeat([&] { return next().nanosleep(wait.left(&whole), &rest); }) == 0;
    return is_complete ? 0 : static_cast<unsigned>(rest.tv_sec);
}

MPISAMPLE_WAIT int pause() {
    return Wait().repeat(next().pause);
}

MPISAMPLE_WAIT int sigsuspend(const sigset_t* mask) {
    return suspend(mask);
}

MPISAMPLE_WAIT int __xpg_sigpause(int signal) {
    return suspend_without(signal);
}

MPISAMPLE_WAIT int __sigpause(int signal_or_bits, int is_signal) {
    return is_signal != 0 ? suspend_without(signal_or_bits) : suspend_with_bsd_mask(signal_or_bits);
}

/// <signal.h> redirects the name to __xpg_sigpause.
MPISAMPLE_WAIT int bsd_sigpause(int bits) __asm__("sigpause");
int bsd_sigpause(int bits) {
    return suspend_with_bsd_mask(bits);
}

MPISAMPLE_WAIT int sigtimedwait(const sigset_t* set, siginfo_t* info, const timespec* timeout) {
    return take_signal(set, info, timeout);
}

MPISAMPLE_WAIT int sigwaitinfo(const sigset_t* set, siginfo_t* info) {
    return take_signal(set, info, nullptr);
}

MPISAMPLE_WAIT int sigwait(const sigset_t* set, int* signal) {
    int result = 0;
    do {
        result = take_signal(set, nullptr, nullptr);
    } while (failed_by_signal(result));
    if (result < 0) return errno;
    *signal = result;
    return 0;
}

MPISAMPLE_WAIT int sem_timedwait(sem_t* semaphore, const timespec* deadline) {
    return Wait().repeat([&] { return next().sem_timedwait(semaphore, deadline); });
}

MPISAMPLE_EXPORT_VERSION(sem_clockwait, "GLIBC_2.30");
MPISAMPLE_EXPORT_VERSION(sem_clockwait, "GLIBC_2.34");
MPISAMPLE_WAIT int mpisample_versioned_sem_clockwait(sem_t* semaphore, clockid_t clock, const timespec* deadline) {
    return Wait().repeat([&] { return next().sem_clockwait(semaphore, clock, deadline); });
}

MPISAMPLE_WAIT int semop(int id, sembuf* operations, std::size_t count) noexcept {
    return Wait().repeat([&] { return next().semop(id, operations, count); });
}

MPISAMPLE_WAIT int semtimedop(int id, sembuf* operations, std::size_t count, const timespec* timeout) noexcept {
    Wait wait(timeout != nullptr);
    return wait.repeat([&] { return next().semtimedop(id, operations, count, wait.left(timeout)); });
}

MPISAMPLE_WAIT ssize_t msgrcv(int id, void* message, std::size_t size, long type, int flags) {
    return Wait().repeat([&] { return next().msgrcv(id, message, size, type, flags); });
}

MPISAMPLE_WAIT int msgsnd(int id, const void* message, std::size_t size, int flags) {
    return Wait().repeat([&] { return next().msgsnd(id, message, size, flags); });
}

}  // namespace mpisample::agent

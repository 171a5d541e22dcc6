// Forwards signals so that the program gets each exactly once, as it would without the wrapper.
//
// A launcher may signal the wrapper alone, or the whole process group or tree. Forwarding every signal would deliver
// the second kind twice. So each signal is held for `grace_ns`, and is then forwarded unless the program has evidently
// received it too: either the SignalDetector has a copy, or the agent has logged one from the same sender (see
// channel/receipts.hpp).

#include "record/launch/supervisor.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "base/clock.hpp"

namespace mpisample::record::launch {
namespace {

/// Slurm signals the processes of a step one after the other, so the detector gets this long to receive its copy.
constexpr std::int64_t grace_ns = 30 * base::ns_per_ms;

/// If the program stops within this time after a job-control signal, that signal is taken to be the cause.
constexpr std::int64_t job_control_ns = 2 * base::ns_per_second;

bool is_stop_request(int signal) {
    return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

class Supervisor {
public:
    Supervisor(const Child& child, SignalDetector& detector, const record::AgentChannel* agents)
        : child_(child), detector_(detector), agents_(agents) {}

    Outcome run() {
        for (;;) {
            if (const auto outcome = child_.outcome()) return *outcome;
            while (!held_.empty() && held_.front().due_ns <= base::monotonic_ns()) decide_on_oldest();
            follow_stop();
            follow_group_change();
            sigset_t all;
            sigfillset(&all);
            receive(all, held_.empty() ? group_check_ns() : held_.front().due_ns - base::monotonic_ns());
        }
    }

private:
    struct Held {
        siginfo_t info;
        std::int64_t due_ns;
    };

    static bool concerns_only_us(const siginfo_t& info) {
        const bool from_kernel = info.si_code > 0;
        if (info.si_signo == SIGCHLD || info.si_signo == SIGXCPU || info.si_signo == SIGIO) return from_kernel;
        return (info.si_signo == SIGPIPE || info.si_signo == SIGXFSZ) && info.si_pid == getpid();
    }

    bool receive(const sigset_t& signals, std::int64_t timeout_ns) {
        siginfo_t info{};
        const timespec timeout = base::to_timespec(std::max<std::int64_t>(timeout_ns, 0));
        const int signal = sigtimedwait(&signals, &info, &timeout);
        if (signal <= 0) return false;
        if (signal == SIGIO && agents_ != nullptr) agents_->serve_connections();
        if (signal == SIGCHLD) reap_orphans();
        const std::int64_t now = base::monotonic_ns();
        if (is_stop_request(signal)) follow_stop_until_ = now + job_control_ns;
        if (signal == SIGCONT) follow_stop_until_ = 0;
        if (info.si_code == SI_USER && info.si_pid == child_.pid() && count_detected_now(signal) == 0) {
            kill(getppid(), signal);  // The program meant to signal its parent, which without us is our parent.
            return true;
        }
        if (!concerns_only_us(info)) held_.push_back({info, now + grace_ns});
        return true;
    }

    /// podman waits until its container's monitor process is gone, and a zombie that we have adopted would block it.
    void reap_orphans() {
        for (;;) {
            siginfo_t ended{};
            waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT);
            if (ended.si_pid == 0 || ended.si_pid == child_.pid()) return;
            if (ended.si_pid == detector_.pid()) detector_.dismiss();
            waitpid(ended.si_pid, nullptr, WNOHANG);
        }
    }

    /// The program signals a process group with one kill(), which reaches all members at once, so no grace is needed.
    int count_detected_now(int signal) { return taken_early_[signal] += detector_.take(signal); }

    /// How many copies the detector has received. It drains the detector's and our own pending copies of the signal
    /// until both are empty, so that copies from the same send are counted together.
    int count_detected(int signal) {
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, signal);
        int count = 0;
        for (bool more = true; more;) {
            count += detector_.take(signal) + std::exchange(taken_early_[signal], 0);
            more = false;
            while (receive(only, 0)) more = true;
        }
        return count > 0 ? count : count_cancelling(signal);
    }

    /// Sending SIGCONT discards pending stop signals, and the reverse. So the detector may have lost its copy of
    /// `signal`, and a copy of the opposite signal counts instead.
    int count_cancelling(int signal) {
        int count = 0;
        for (const int other : {SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU}) {
            if (other == SIGCONT ? is_stop_request(signal) : signal == SIGCONT)
                count += taken_early_[other] += detector_.take(other);
        }
        return count;
    }

    /// Whether the same sender has signalled the program too, at about the same time, as `pkill -f` does.
    bool take_receipt(const Held& held) {
        const siginfo_t& info = held.info;
        return agents_ != nullptr && (info.si_code == SI_USER || info.si_code == SI_QUEUE) &&
               agents_->shared().receipts.take(info.si_signo, info.si_pid, held.due_ns - 2 * grace_ns);
    }

    void decide_on_oldest() {
        const siginfo_t info = held_.front().info;
        const bool has_just_left = follow_group_change();
        int detected = count_detected(info.si_signo);
        if (detected == 0 || has_just_left) {
            const bool has_own_copy = take_receipt(held_.front());
            held_.pop_front();
            if (has_own_copy) return;
            if (info.si_code == SI_QUEUE) {
                sigqueue(child_.pid(), info.si_signo, info.si_value);
            } else {
                kill(child_.pid(), info.si_signo);
            }
            return;
        }
        // Only real-time signals queue. Of the others, one pending copy stands for any number.
        const bool queues = info.si_signo >= SIGRTMIN;
        std::erase_if(held_, [&](const Held& held) {
            const bool has_arrived = held.info.si_signo == info.si_signo && (!queues || detected-- > 0);
            if (has_arrived) take_receipt(held);  // Use it up, or it would suppress a later signal.
            return has_arrived;
        });
    }

    /// Handles a program that makes itself a process group's leader, as `timeout` does. Without the wrapper it would
    /// have been the leader of our group. So signals to our group must now be forwarded, and a SIGKILL that ends us
    /// must end its group too. Returns true when the change is first noticed.
    bool follow_group_change() {
        if (has_own_group_ || getpgrp() != getpid() || getpgid(child_.pid()) != child_.pid()) return false;
        detector_.watch_over(child_.pid());
        return has_own_group_ = true;
    }

    /// How long until the next check for such a change. Programs make it early if at all, so the interval grows.
    std::int64_t group_check_ns() const {
        return std::clamp<std::int64_t>(base::monotonic_ns() - start_ns_, 5 * base::ns_per_ms, base::ns_per_second);
    }

    /// Stops the wrapper when job control has stopped the program, since the shell waits for its own child to stop. A
    /// stop that was sent to the program alone is not mirrored, because its SIGCONT would not reach us.
    void follow_stop() {
        if (base::monotonic_ns() > follow_stop_until_ || !held_.empty()) return;
        const int signal = child_.stop_signal();
        if (signal == 0) return;
        follow_stop_until_ = 0;
        sigset_t stop;
        sigemptyset(&stop);
        sigaddset(&stop, signal);
        raise(signal);
        pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
        pthread_sigmask(SIG_BLOCK, &stop, nullptr);
    }

    const Child& child_;
    SignalDetector& detector_;
    const record::AgentChannel* agents_;
    std::int64_t start_ns_ = base::monotonic_ns();
    bool has_own_group_ = false;
    std::deque<Held> held_;
    std::array<int, NSIG> taken_early_{};
    std::int64_t follow_stop_until_ = 0;
};

}  // namespace

Outcome supervise(const Child& child, SignalDetector& detector, const record::AgentChannel* agents) noexcept {
    return Supervisor(child, detector, agents).run();
}

}  // namespace mpisample::record::launch

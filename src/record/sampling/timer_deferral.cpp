// Tests by experiment whether the kernel was built with CONFIG_POSIX_CPU_TIMERS_TASK_WORK. Its version does not tell,
// since distributions backport that: RHEL 9 on AArch64 is Linux 5.14 and has it, where the mainline needs 5.16.
//
// Every kernel notices at a tick that a CPU timer has expired. One that does not defer sends the signal at once, and a
// read of /dev/zero, which checks for signals after each page, comes back short. One that defers lets the read finish
// first. So the test reads /dev/zero, with a timer that has already expired, until a tick comes.
//
// A whole read that is followed by the signal is not yet proof, since the tick may have come after the read's last
// check for signals. A second timer rules that out. It expires halfway through the read, so it stays silent only if the
// tick came in the first half:
//
//     the read     the first timer's signal   the second timer's   conclusion
//     short        came                       -                    the kernel does not defer
//     whole        came after the read        did not come         the kernel defers
//     whole        came after the read        came                 a hint that it defers: try again at the next tick
//
// If the read's length was measured wrongly, every attempt may give only a hint. A kernel that does not defer gives one
// only for a tick in the last moments of a read. Each attempt begins at a different distance from its tick, so a dozen
// hints without one short read count as proof too.

#include "record/sampling/timer_deferral.hpp"

#include <sys/uio.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <vector>

#include "base/clock.hpp"
#include "base/file.hpp"
#include "record/sampling/rate.hpp"

namespace mpisample::record {
namespace {

constexpr int most_attempts = 40, hints_for_proof = 12;

/// How long before the next tick the first attempt begins: enough for waking up, and less than half of a read.
constexpr std::int64_t first_lead_ns = 150'000, lead_step_ns = 13'000;

enum class Outcome { none, hint, defers, does_not_defer };

std::int64_t cpu_time_ns() {
    return base::clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

/// A read of /dev/zero that takes a known amount of CPU time, 0.25 to 0.5 ms on most machines.
class LongRead {
public:
    LongRead() {
        constexpr std::int64_t measurable_ns = 30'000;
        constexpr std::size_t eighths = 8;
        for (std::size_t count = 1;; count *= 2) {
            set_pieces(count);
            const std::int64_t eighth_ns = std::min({time_ns(), time_ns(), time_ns()});
            if (eighth_ns < measurable_ns && count < IOV_MAX / eighths) continue;
            set_pieces(count * eighths);
            half_ns_ = eighth_ns * static_cast<std::int64_t>(eighths / 2);
            return;
        }
    }

    /// False without /dev/zero, or with a CPU clock that is too coarse.
    bool is_usable() const { return device_ && half_ns_ > 0; }
    std::int64_t half_ns() const { return half_ns_; }

    /// Doubles the read. Where an interrupt itself is slow, as in an emulator, the first half must be longer to contain
    /// it.
    void lengthen_up_to(std::int64_t longest_ns) {
        if (4 * half_ns_ > longest_ns || 2 * count_ > IOV_MAX) return;
        set_pieces(2 * count_);
        half_ns_ *= 2;
    }

    void prepare() { last_byte_ = 1; }
    void run() const { (void)!readv(device_.get(), pieces_.data(), static_cast<int>(pieces_.size())); }

    /// Whether a run() since prepare() has read to its end. It is async-signal-safe.
    bool is_whole() const { return last_byte_ == 0; }

private:
    /// All pieces but the last fill the same buffer, which stays in the cache.
    void set_pieces(std::size_t count) {
        count_ = count;
        pieces_.assign(count, {buffer_.data(), buffer_.size()});
        pieces_.push_back({&last_byte_, 1});
        if (pieces_.size() > IOV_MAX) pieces_.erase(pieces_.begin());
    }

    std::int64_t time_ns() const {
        const std::int64_t start_ns = cpu_time_ns();
        run();
        return cpu_time_ns() - start_ns;
    }

    base::Descriptor device_ = base::open_for_reading("/dev/zero");
    std::vector<char> buffer_ = std::vector<char>(64 << 10);
    std::atomic<char> last_byte_ = 1;
    std::vector<iovec> pieces_;
    std::size_t count_ = 0;
    std::int64_t half_ns_ = 0;
};

/// A timer on this thread's CPU clock, which notes how far the read had come when its signal arrived.
class CpuTimer {
public:
    enum class Signal { none, before_end_of_read, after_whole_read };

    explicit CpuTimer(const LongRead& read) : read_(read) {
        sigevent notice{};
        notice.sigev_notify = SIGEV_SIGNAL;
        notice.sigev_signo = SIGRTMIN;
        notice.sigev_value.sival_ptr = this;
        exists_ = timer_create(CLOCK_THREAD_CPUTIME_ID, &notice, &id_) == 0;
    }
    CpuTimer(const CpuTimer&) = delete;
    CpuTimer& operator=(const CpuTimer&) = delete;
    ~CpuTimer() {
        if (exists_) timer_delete(id_);
    }

    bool exists() const { return exists_; }
    Signal signal() const { return signal_; }

    void start(std::int64_t cpu_ns) {
        signal_ = Signal::none;
        const itimerspec schedule{{}, base::to_timespec(cpu_ns)};
        timer_settime(id_, 0, &schedule, nullptr);
    }

    static void handle(int /*signal*/, siginfo_t* info, void* /*context*/) {
        if (info->si_code != SI_TIMER) return;
        CpuTimer& timer = *static_cast<CpuTimer*>(info->si_value.sival_ptr);
        timer.signal_ = timer.read_.is_whole() ? Signal::after_whole_read : Signal::before_end_of_read;
    }

private:
    const LongRead& read_;
    timer_t id_{};
    bool exists_ = false;
    std::atomic<Signal> signal_ = Signal::none;
};

/// Installs a handler for the timers' signal, and afterwards restores its action and mask, which the program inherits.
class BorrowedSignal {
public:
    BorrowedSignal() {
        struct sigaction action {};
        action.sa_sigaction = CpuTimer::handle;
        action.sa_flags = SA_SIGINFO;
        sigaction(SIGRTMIN, &action, &old_action_);
        sigset_t only_ours;
        sigemptyset(&only_ours);
        sigaddset(&only_ours, SIGRTMIN);
        pthread_sigmask(SIG_UNBLOCK, &only_ours, &old_mask_);
    }
    BorrowedSignal(const BorrowedSignal&) = delete;
    BorrowedSignal& operator=(const BorrowedSignal&) = delete;
    ~BorrowedSignal() {
        pthread_sigmask(SIG_SETMASK, &old_mask_, nullptr);
        sigaction(SIGRTMIN, &old_action_, nullptr);
    }

private:
    struct sigaction old_action_ {};
    sigset_t old_mask_{};
};

/// Ticks usually come at whole multiples of their period. If they do not, the test just reads for longer.
void sleep_until_just_before_tick(std::int64_t tick_ns, std::int64_t lead_ns) {
    const timespec wake = base::to_timespec(((base::monotonic_ns() + lead_ns) / tick_ns + 1) * tick_ns - lead_ns);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, nullptr);
}

/// Reads until a tick has come.
Outcome attempt(LongRead& read, CpuTimer& expired, CpuTimer& halfway, std::int64_t tick_ns, std::int64_t lead_ns) {
    using Signal = CpuTimer::Signal;
    sleep_until_just_before_tick(tick_ns, lead_ns);
    const std::int64_t give_up_ns = cpu_time_ns() + 2 * tick_ns;
    read.prepare();
    expired.start(1);
    while (expired.signal() == Signal::none && cpu_time_ns() < give_up_ns) {
        halfway.start(read.half_ns());
        read.run();
        if (expired.signal() != Signal::none && !read.is_whole()) return Outcome::does_not_defer;
        if (expired.signal() == Signal::after_whole_read)
            return halfway.signal() == Signal::none ? Outcome::defers : Outcome::hint;
        // Reset before the loop's test, so that a signal between two reads is not taken for one after the second read.
        read.prepare();
    }
    return Outcome::none;
}

}  // namespace

bool kernel_defers_timers() {
    LongRead read;
    const BorrowedSignal signal;
    CpuTimer expired(read), halfway(read);
    if (!read.is_usable() || !expired.exists() || !halfway.exists()) return false;
    for (int count = 0, hints = 0; count < most_attempts; ++count) {
        const Outcome outcome = attempt(read, expired, halfway, kernel_tick_ns(), first_lead_ns + count * lead_step_ns);
        if (outcome == Outcome::does_not_defer) return false;
        if (outcome == Outcome::defers || (outcome == Outcome::hint && ++hints == hints_for_proof)) return true;
        read.lengthen_up_to(kernel_tick_ns() / 2);
    }
    return false;
}

}  // namespace mpisample::record

#include "mpisample/agent/triggers.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <utility>

#include "mpisample/agent/limits.hpp"
#include "mpisample/agent/process.hpp"
#include "mpisample/agent/x86_64.hpp"
#include "mpisample/base/clock.hpp"
#include "mpisample/base/hash.hpp"

namespace mpisample::agent {
namespace {

constexpr int own_mark = 0x6d707374;

// The calling thread's clocks that advance by ticks, numbered as in the kernel's include/linux/posix-timers.h.
constexpr clockid_t all_ticks_clock = -8 | 4 | 0;
constexpr clockid_t user_ticks_clock = -8 | 4 | 1;

std::uint64_t random_part_of(std::uint64_t period, pid_t tid) {
    const std::int64_t seed = base::monotonic_ns() + tid;
    constexpr std::uint64_t shortest = 200'000;
    return std::max(std::min(shortest, period), (base::stable_hash(&seed, sizeof seed) >> 16) % period);
}

}  // namespace

Triggers::Source Triggers::source_of(const siginfo_t& info) {
    if (info.si_code == SI_TIMER && info.si_value.sival_int == own_mark) return Source::timer;
    if (info.si_code == SI_QUEUE && info.si_value.sival_int == own_mark) return Source::yield;
    // A socket's SIGURG has the code SI_KERNEL.
    return info.si_code == POLL_IN || info.si_code == POLL_HUP ? Source::event : Source::foreign;
}

void Triggers::arm(pid_t tid) {
    const channel::Settings& settings = this_process.channel->settings;
    tid_ = tid;
    if (settings.use_perf) resume_pace();
    if (settings.period_ns != 0 && (settings.timers_defer || !has_event())) start_timer();
}

void Triggers::keep_pace() {
    if (in_first_period_) signal_every(1);
}

void Triggers::signal_every(std::uint64_t periods) {
    in_first_period_ = false;
    replace_event(periods * this_process.channel->settings.event.sample_period);
}

void Triggers::resume_pace() {
    in_first_period_ = true;
    replace_event(random_part_of(this_process.channel->settings.event.sample_period, tid_));
}

void Triggers::replace_event(std::uint64_t period) {
    close_event();
    perf_event_attr attributes = this_process.channel->settings.event;
    attributes.sample_period = period;
    const long fd = system_call(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0) {
        this_process.channel->perf_error = static_cast<int>(-fd);
        return;
    }
    const f_owner_ex owner{F_OWNER_TID, tid_};
    system_call(SYS_fcntl, fd, F_SETOWN_EX, &owner);
    system_call(SYS_fcntl, fd, F_SETSIG, sampling_signal);
    system_call(SYS_fcntl, fd, F_SETFL, O_ASYNC);
    hold_event(fd);
    system_call(SYS_close, fd);
}

// A mapping keeps the event alive without a descriptor, which the program could close, count or run short of. Where
// the page cannot be locked, a descriptor in the upper half of the program's allowance has to do.
void Triggers::hold_event(long fd) {
    page_ = std::max(0L, system_call(SYS_mmap, 0, page_size, PROT_READ, MAP_SHARED, fd, 0));
    if (page_ != 0) return;
    system_call(SYS_ioctl, fd, PERF_EVENT_IOC_ID, &event_id_);
    fd_ = system_call(SYS_fcntl, fd, F_DUPFD_CLOEXEC, std::min<rlim_t>(soft_limit(RLIMIT_NOFILE), 1024) / 2);
    if (fd_ < 0) this_process.channel->perf_error = fd_ == -EINVAL ? EMFILE : static_cast<int>(-fd_);
}

void Triggers::close_event() {
    if (page_ != 0) system_call(SYS_munmap, page_, page_size);
    // The program may have closed the descriptor and opened a file of its own with that number.
    std::uint64_t id = 0;
    if (fd_ >= 0 && system_call(SYS_ioctl, fd_, PERF_EVENT_IOC_ID, &id) == 0 && id == event_id_) {
        system_call(SYS_close, fd_);
    }
    page_ = 0;
    fd_ = -1;
}

void Triggers::start_timer() {
    const channel::Settings& settings = this_process.channel->settings;
    sigevent notice{};
    notice.sigev_notify = SIGEV_THREAD_ID;
    notice.sigev_signo = sampling_signal;
    notice.sigev_value.sival_int = own_mark;
    notice._sigev_un._tid = tid_;
    const clockid_t clock = settings.timers_defer ? CLOCK_THREAD_CPUTIME_ID : user_ticks_clock;
    if (system_call(SYS_timer_create, clock, &notice, &timer_) != 0) return;
    timer_interval_ns_ = 0;
    set_timer_interval(settings.period_ns);
}

void Triggers::set_timer_interval(std::int64_t interval_ns) {
    interval_ns = std::max(interval_ns, this_process.channel->settings.period_ns);
    if (std::exchange(timer_interval_ns_, interval_ns) == interval_ns) return;
    const itimerspec schedule{base::to_timespec(interval_ns), base::to_timespec(interval_ns)};
    system_call(SYS_timer_settime, timer_, 0, &schedule, nullptr);
}

void Triggers::signal_yield() const {
    siginfo_t info{};
    info.si_code = SI_QUEUE;
    info.si_value.sival_int = own_mark;
    system_call(SYS_rt_tgsigqueueinfo, this_process.pid, tid_, sampling_signal, &info);
}

void Triggers::disarm() {
    in_first_period_ = false;
    close_event();
    if (timer_ >= 0) system_call(SYS_timer_delete, timer_);
    timer_ = -1;
}

void Triggers::forget() {
    page_ = 0;
    timer_ = -1;
    disarm();
}

std::int64_t Triggers::user_ticks_ns() {
    return base::clock_ns(user_ticks_clock);
}

std::int64_t Triggers::system_ticks_ns() {
    const std::int64_t all = base::clock_ns(all_ticks_clock);
    return all - user_ticks_ns();
}

}  // namespace mpisample::agent

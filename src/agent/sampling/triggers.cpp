#include "agent/sampling/triggers.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>

#include "agent/process/process.hpp"
#include "arch/system_call.hpp"
#include "base/clock.hpp"
#include "base/hash.hpp"

namespace mpisample::agent {
namespace {

using channel::EventRequest;
using channel::EventState;

constexpr int own_mark = 0x6d707374, exit_mark = own_mark + 1;

constexpr std::uint32_t ticks_until_quiet = 64;

/// While no system time is seen, the timer's interval is max(quiet_interval_ns, quiet_samples * sampling interval).
constexpr std::int64_t quiet_interval_ns = 16 * base::ns_per_ms;
constexpr std::int64_t quiet_samples = 4;

// The calling thread's tick-based CPU clocks, CPUCLOCK_PROF and CPUCLOCK_VIRT. As in the kernel's
// include/linux/posix-timers.h, an id is (~tid << 3) | CPUCLOCK_PERTHREAD_MASK | clock, where tid 0 is the caller.
constexpr clockid_t all_ticks_clock = -8 | 4 | 0;
constexpr clockid_t user_ticks_clock = -8 | 4 | 1;

/// A wrapper that is stopped or gone must not hold up the program for long.
template <typename Test>
void await_answer(channel::Slot& slot, Test is_answer, std::int64_t patience_ns = 200 * base::ns_per_ms) {
    const std::int64_t deadline_ns = base::monotonic_ns() + patience_ns;
    for (EventState state = slot.event; !is_answer(state) && !this_process.channel->closed; state = slot.event) {
        const std::int64_t left_ns = deadline_ns - base::monotonic_ns();
        if (left_ns <= 0) return;
        const timespec patience = base::to_timespec(left_ns);
        system_call(SYS_futex, &slot.event, FUTEX_WAIT, state, &patience);
    }
}

bool is_silent(EventState state) {
    return state == EventState::none || state == EventState::refused;
}

void delete_timer(channel::Slot& slot) {
    if (const int timer = slot.timer.exchange(0); timer != 0) system_call(SYS_timer_delete, timer - 1);
}

}  // namespace

Triggers::Source Triggers::source_of(const siginfo_t& info) {
    if (info.si_code == SI_TIMER && info.si_value.sival_int == own_mark) return Source::timer;
    if (info.si_code == SI_QUEUE && info.si_value.sival_int == own_mark) return Source::yield;
    if (info.si_code == SI_QUEUE && info.si_value.sival_int == exit_mark) return Source::exit;
    // The perf event signals through O_ASYNC, which sets these codes. A socket's own SIGURG has SI_KERNEL instead.
    return info.si_code == POLL_IN || info.si_code == POLL_HUP ? Source::event : Source::foreign;
}

void Triggers::arm(channel::Slot& slot) {
    slot_ = &slot;
    if (this_process.channel->settings.period_ns != 0) start_timer();
    if (this_process.channel->settings.use_perf) slot.event_request = EventRequest::if_long_lived;
    slot.timer = timer_ + 1;
    if (timer_ < 0) await_event();
}

void Triggers::start_timer() {
    const channel::Settings& settings = this_process.channel->settings;
    sigevent notice{};
    notice.sigev_notify = SIGEV_THREAD_ID;
    notice.sigev_signo = sampling_signal;
    notice.sigev_value.sival_int = own_mark;
    notice._sigev_un._tid = slot_->tid;
    const clockid_t clock = settings.timers_defer ? CLOCK_THREAD_CPUTIME_ID : user_ticks_clock;
    if (system_call(SYS_timer_create, clock, &notice, &timer_) != 0) return;

    // The first expiry is at a random tick of the first interval, so that a short-lived thread has a fair chance of a
    // sample.
    interval_ns_ = this_process.channel->interval_ns;
    const auto chance = static_cast<std::int64_t>(base::stable_hash(&slot_->start_ns, sizeof slot_->start_ns) >> 16);
    set_timer(1 + chance % tick_interval_ns() / settings.tick_ns * settings.tick_ns);
}

void Triggers::set_timer(std::int64_t first_ns) {
    const itimerspec schedule{base::to_timespec(interval_ns_), base::to_timespec(first_ns)};
    system_call(SYS_timer_settime, timer_, 0, &schedule, nullptr);
}

void Triggers::adjust_timer() {
    std::int64_t wanted_ns = this_process.channel->interval_ns;
    if (quiet_ticks_ == ticks_until_quiet && has_event())
        wanted_ns = std::max(quiet_samples * wanted_ns, quiet_interval_ns);
    if (wanted_ns == interval_ns_ || timer_ < 0) return;
    interval_ns_ = wanted_ns;
    set_timer(wanted_ns);
}

void Triggers::note_tick() {
    quiet_ticks_ = std::min(quiet_ticks_ + 1, ticks_until_quiet);
    adjust_timer();
    if (!slot_->in_exec) ask_for_event();
}

void Triggers::note_call(std::int64_t argument, std::int64_t now_ns) {
    constexpr std::int64_t usual_descriptors = 1024, pause_ns = 50 * base::ns_per_ms;
    if (argument <= STDERR_FILENO || argument >= usual_descriptors) return;
    if (now_ns - last_descriptor_ns_ > pause_ns) wake_wrapper();
    last_descriptor_ns_ = now_ns;
}

void Triggers::note_system_time() {
    quiet_ticks_ = 0;
    adjust_timer();
}

std::int64_t Triggers::tick_interval_ns() const {
    return std::max(interval_ns_, this_process.channel->settings.tick_ns);
}

void Triggers::ask_for_event() {
    if (!this_process.channel->settings.use_perf || slot_->event_request == EventRequest::now) return;
    slot_->event_request = EventRequest::now;
    wake_wrapper();
}

/// Asks for the perf event and waits until it is open. This is for a thread without a timer to sample it meanwhile.
void Triggers::await_event() {
    ask_for_event();
    if (slot_->event_request == EventRequest::none) return;
    await_answer(*slot_, [](EventState state) { return state == EventState::open || state == EventState::refused; });
}

/// Cancels the request, and waits until the event is closed. This cannot miss an event that is just being opened: we
/// write `event_request` and then read `event`, while the wrapper sets `event` to `opening` and then reads
/// `event_request`.
void Triggers::give_up_event() {
    if (slot_->event_request.exchange(EventRequest::none) == EventRequest::none || is_silent(slot_->event)) return;
    wake_wrapper();
    await_answer(*slot_, is_silent);
}

void Triggers::begin_exec() {
    if (slot_ == nullptr) return;
    slot_->in_exec = true;
    give_up_event();
}

void Triggers::exec_failed() {
    if (slot_ == nullptr) return;
    slot_->in_exec = false;
    if (timer_ < 0) await_event();
}

void Triggers::signal_now(Source source) const {
    // If no timer could be created, the limit on queued signals is probably reached. The signal would then arrive
    // without its si_value, and be taken for the program's.
    if (timer_ < 0) return;
    siginfo_t info{};
    info.si_code = SI_QUEUE;
    info.si_value.sival_int = source == Source::exit ? exit_mark : own_mark;
    system_call(SYS_rt_tgsigqueueinfo, this_process.pid, slot_->tid, sampling_signal, &info);
}

void Triggers::disarm(bool thread_ends) {
    if (slot_ != nullptr) delete_timer(*slot_);
    if (slot_ != nullptr && !thread_ends) give_up_event();
    forget();
}

void Triggers::disarm_all_threads() {
    const std::int64_t deadline_ns = base::monotonic_ns() + 5 * base::ns_per_second;
    channel::Channel& shared = *this_process.channel;
    for (channel::Slot& slot : shared.touched_slots()) {
        if (slot.state != channel::SlotState::live || !this_process.owns(slot)) continue;
        slot.is_given_up = true;
        delete_timer(slot);
        slot.event_request = EventRequest::none;
        wake_wrapper();
        // One more sample could get the program killed by its seccomp filter, so wait long, even for a wrapper that has
        // no CPU.
        await_answer(slot, is_silent, std::max<std::int64_t>(0, deadline_ns - base::monotonic_ns()));
    }
}

Triggers::Ticks Triggers::ticks() {
    const std::int64_t all_ns = base::clock_ns(all_ticks_clock), user_ns = base::clock_ns(user_ticks_clock);
    return {user_ns, all_ns - user_ns};
}

}  // namespace mpisample::agent

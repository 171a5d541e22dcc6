// The tracer's entry points. They find the calling thread's CallTree, and keep a signal handler from changing it while
// the code that it interrupted is doing so.

#include <sys/syscall.h>

#include <csignal>
#include <ctime>

#include "agent/process/process.hpp"
#include "agent/process/services.hpp"
#include "agent/tracing/connection.hpp"
#include "agent/tracing/machine.hpp"
#include "agent/tracing/region_calls.hpp"
#include "agent/tracing/traced_thread.hpp"
#include "arch/system_call.hpp"
#include "channel/patch_protocol.hpp"

namespace mpisample::agent::tracing {
namespace {

static_assert(max_attachment == shared::max_payload);

/// Marks the thread as changing its CallTree, for as long as this object lives.
class Update {
public:
    explicit Update(TracedThread& thread) : thread_(thread) {
        thread_.update = __builtin_frame_address(0);
        std::atomic_signal_fence(std::memory_order_seq_cst);
    }
    Update(const Update&) = delete;
    Update& operator=(const Update&) = delete;
    ~Update() {
        std::atomic_signal_fence(std::memory_order_seq_cst);
        thread_.update = nullptr;
    }

private:
    TracedThread& thread_;
};

/// For a thread that is marked as updating: whether the caller is a signal handler that has interrupted the update. The
/// alternative is a stale mark, left by a handler that escaped with longjmp. A handler runs at least one signal frame
/// below the update, or on the alternate stack.
[[gnu::noinline]] bool interrupts_update(const TracedThread& thread) {
    constexpr std::uintptr_t least_signal_frame = 512;
    const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
    if (here + least_signal_frame < reinterpret_cast<std::uintptr_t>(thread.update)) return true;
    stack_t alternate{};
    system_call(SYS_sigaltstack, 0, &alternate);
    // A stack with SS_AUTODISARM shows as disabled while its handler runs. So a frame far above the update is taken for
    // a handler too.
    constexpr std::uintptr_t largest_jump = 64 << 10;
    return (alternate.ss_flags & SS_ONSTACK) != 0 ||
           here > reinterpret_cast<std::uintptr_t>(thread.update) + largest_jump;
}

bool may_update(const TracedThread& thread) {
    return !AgentWork::is_under_way() && (thread.update == nullptr || !interrupts_update(thread));
}

bool is_recording_in(const shared::Control& control) {
    return pause_reasons.load(std::memory_order_relaxed) == 0 && control.phase.get() == shared::Phase::recording;
}

/// Unread cells are never overwritten, so a thread whose ring is full must wait. Returns false if the wrapper has read
/// nothing for two seconds, or the recording has ended.
bool wait_for_wrapper(const shared::ThreadCalls& slot) {
    constexpr timespec sleep_time{0, 200'000};
    constexpr int most_sleeps = 10'000;
    const std::uint64_t consumed = slot.consumed.get();
    for (int sleep_count = 0; sleep_count < most_sleeps && traced_thread.control->phase.get() != shared::Phase::closed;
         ++sleep_count) {
        if (slot.consumed.get() != consumed || slot.published.get() == consumed) return true;
        system_call(SYS_nanosleep, &sleep_time);
    }
    return false;
}

base::PackedFrame locate_site(std::uintptr_t return_address) {
    const AgentWork work;
    return locate(return_address - 1);
}

[[gnu::noinline]] void take_slot(TracedThread& thread, shared::Control& control) {
    const AgentWork work;
    if (thread.is_attached()) return;  // A signal handler has attached it in the meantime.
    if (*process_mark() == 0) continue_in_child();
    if (!this_process.is_own()) return;  // The child of a vfork has no slot.
    channel::Slot* slot = thread_slot();
    shared::ThreadCalls* calls = slot != nullptr ? calls_of(*slot) : nullptr;
    thread.has_no_slot = calls == nullptr;
    if (thread.has_no_slot) return;
    thread.control = &control;
    thread.context = &slot->context;
    thread.ticks_are_cycles = control.ticks_are_cycles;
    thread.update = nullptr;
    thread.tree = CallTree(*calls, static_cast<std::uint32_t>(slot->tid),
                           Timeline(*calls, control.limits, wait_for_wrapper), locate_site);
    thread.expected_mark = *process_mark();
    thread.process_mark = process_mark();
}

/// Whether a call that begins now can be timed. If it cannot only because it interrupts an update, it is counted here.
[[gnu::always_inline]] inline bool may_begin(TracedThread& thread, Function function) {
    if (function == Function::none || !(thread.is_attached() || attach_thread(thread))) return false;
    if (!is_recording_in(*thread.control)) return false;
    if (may_update(thread)) return true;
    if (!AgentWork::is_under_way()) thread.tree.count_untimed(static_cast<std::uint64_t>(function));
    return false;
}

// This need not check may_update(): a handler that interrupts an update gets Call::none from enter().
bool holds(const TracedThread& thread, Call call) {
    return thread.is_attached() && thread.tree.is_open(static_cast<CallTree::Token>(call));
}

}  // namespace

[[gnu::noinline]] bool attach_thread(TracedThread& thread) {
    shared::Control* found = AgentWork::is_under_way() ? nullptr : control();
    if (found == nullptr || !is_recording_in(*found)) return false;
    if (!thread.has_no_slot) take_slot(thread, *found);
    if (thread.has_no_slot) ++found->calls_without_slot;
    return thread.is_attached();
}

Call enter(Function function, std::uintptr_t return_address) {
    TracedThread& thread = traced_thread;
    if (!may_begin(thread, function)) return Call::none;
    // After a tail call from a patched function, the return address points into one of our thunks.
    if (return_address != 0) return_address = hooks::true_return_address(0, return_address);
    const Update update(thread);
    return static_cast<Call>(thread.tree.enter(static_cast<std::uint64_t>(function), return_address, thread.now()));
}

bool count_untimed(Function function) {
    TracedThread& thread = traced_thread;
    if (!may_begin(thread, function)) return false;
    thread.tree.count_untimed(static_cast<std::uint64_t>(function));
    return true;
}

void add_caveat(channel::Caveat caveat) {
    shared::Control* found = control();
    const auto bit = static_cast<std::uint32_t>(caveat);
    if (found != nullptr && (found->caveats.load(std::memory_order_relaxed) & bit) == 0) found->caveats |= bit;
}

void leave(Call call) {
    TracedThread& thread = traced_thread;
    if (!holds(thread, call)) return;
    const Update update(thread);
    thread.tree.leave(static_cast<CallTree::Token>(call), thread.now());
}

void leave(Call call, const void* bytes, std::size_t size, std::uint64_t now) {
    TracedThread& thread = traced_thread;
    if (!holds(thread, call)) return;
    const Update update(thread);
    if (size == 0) return thread.tree.leave(static_cast<CallTree::Token>(call), now);
    thread.tree.leave(static_cast<CallTree::Token>(call), bytes, size, now);
}

std::uint32_t add_counted(Function function, std::uintptr_t return_address) {
    if (function == Function::none) return 0;
    const Update update(traced_thread);
    return traced_thread.tree.add_counted(function, hooks::true_return_address(0, return_address));
}

base::PackedFrame locate_caller(std::uintptr_t return_address) {
    return locate_site(hooks::true_return_address(0, return_address));
}

bool attach_to_counted(const void* bytes, std::size_t size) {
    if (!traced_thread.is_attached()) return false;
    const Update update(traced_thread);
    return traced_thread.tree.attach_to_counted(bytes, size);
}

void keep_counted(std::uint32_t node, std::uint64_t start, std::uint64_t end, const void* bytes, std::size_t size) {
    if (!traced_thread.is_attached()) return;
    const Update update(traced_thread);
    traced_thread.tree.keep_counted(node, start, end, bytes, size);
}

bool attach(Call call, const void* bytes, std::size_t size) {
    TracedThread& thread = traced_thread;
    if (!holds(thread, call)) return false;
    const Update update(thread);
    return thread.tree.attach(static_cast<CallTree::Token>(call), bytes, size);
}

bool begin_traced_region(Function region) {
    TracedThread& thread = traced_thread;
    if (!may_begin(thread, region)) return false;
    const Update update(thread);
    return thread.tree.begin_region(static_cast<std::uint64_t>(region), thread.now());
}

void end_traced_region(Function region) {
    TracedThread& thread = traced_thread;
    if (!thread.is_attached() || !may_update(thread)) return;
    const Update update(thread);
    thread.tree.end_region(static_cast<std::uint64_t>(region), thread.now());
}

bool is_recording() {
    const shared::Control* found = control();
    return found != nullptr && is_recording_in(*found);
}

void set_paused(PauseReason reason, bool paused) {
    const auto bit = static_cast<std::uint8_t>(reason);
    if (paused) {
        pause_reasons |= bit;
        flush();  // So that calls from before and after the pause are not folded together.
    } else {
        pause_reasons &= static_cast<std::uint8_t>(~bit);
    }
}

void flush() {
    TracedThread& thread = traced_thread;
    if (!thread.is_attached() || !may_update(thread)) return;
    const Update update(thread);
    thread.tree.publish();
}

}  // namespace mpisample::agent::tracing

namespace mpisample::agent::hooks {

void process_started() {
    // Map the process mark now. It has to exist before any fork that bypasses the pthread_atfork handlers.
    if (setting(channel::patch::socket_variable) != nullptr) tracing::control();
}

void forked() {
    tracing::traced_thread.has_no_slot = false;
    if (auto* mark = tracing::process_mark()) *mark = static_cast<std::uint32_t>(this_process.pid);
}

void thread_ending() {
    tracing::patch_hooks::thread_ending();
    tracing::TracedThread& thread = tracing::traced_thread;
    // A child of vfork runs on its parent's thread, whose calls go on.
    if (!thread.is_attached() || thread.expected_mark != system_call(SYS_getpid)) return;
    if (!tracing::may_update(thread)) return;
    const tracing::Update update(thread);
    thread.tree.end_thread(thread.now());
}

}  // namespace mpisample::agent::hooks

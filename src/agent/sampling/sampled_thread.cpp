// Starts and ends the sampling of a thread. What happens at each sample is in sampler.cpp.

#include "agent/sampling/sampled_thread.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>
#include <new>
#include <utility>

#include "agent/process/activity.hpp"
#include "agent/process/limits.hpp"
#include "agent/process/next.hpp"
#include "agent/process/own_memory.hpp"
#include "agent/process/process.hpp"
#include "agent/process/services.hpp"
#include "agent/sampling/signal_stacks.hpp"
#include "agent/sampling/signals.hpp"
#include "arch/cpu.hpp"
#include "arch/system_call.hpp"
#include "base/clock.hpp"

extern "C" void* __libc_stack_end;

namespace mpisample::agent {

constinit thread_local SampledThread* current_thread = nullptr;

namespace {

constexpr std::size_t guard_size = arch::largest_page_size;
/// Generous, since handlers that were installed without our knowledge, such as a sanitizer's, run on it too.
constexpr std::size_t signal_stack_size = 256 * 1024;
constexpr std::size_t state_size = 1024;
constexpr std::size_t workspace_size = 192 * 1024 + sizeof(unwind::RuleCache);
constexpr std::size_t block_size = guard_size + signal_stack_size + state_size + workspace_size;

/// glibc keeps the thread descriptor (struct pthread) at the top of the stack, within the size that was asked for.
constexpr std::size_t descriptor_allowance = 8192;
constexpr std::size_t largest_trusted_main_stack = std::size_t{1} << 32;

/// The mappings of ended threads, kept for reuse. Mapping, touching and unmapping one takes longer than all the rest of
/// starting a thread.
constinit std::array<std::atomic<std::uint8_t*>, 8> spare_blocks{};

pthread_key_t ending_key;
constinit thread_local bool has_tried_to_start = false;

std::uint8_t* take_block() {
    for (std::atomic<std::uint8_t*>& spare : spare_blocks) {
        if (std::uint8_t* const block = spare.exchange(nullptr)) return block;
    }
    auto* const block = static_cast<std::uint8_t*>(map_private(block_size));
    if (block != nullptr) system_call(SYS_mprotect, block, guard_size, PROT_NONE);
    return block;
}

void give_back_block(std::uint8_t* block) {
    for (std::atomic<std::uint8_t*>& spare : spare_blocks) {
        std::uint8_t* none = nullptr;
        if (spare.compare_exchange_strong(none, block)) return;
    }
    unmap(block, block_size);
}

/// Claims the lowest free slot, so that few pages of the channel are ever touched. Null if all are taken.
channel::Slot* claim_free_slot(channel::Channel& shared) {
    for (std::uint32_t number = 0; number < shared.slot_count; ++number) {
        std::atomic<channel::SlotState>& state = shared.slots[number].state;
        auto free = channel::SlotState::free;
        if (state != free || !state.compare_exchange_strong(free, channel::SlotState::claimed)) continue;
        for (std::uint32_t touched = shared.slots_touched;
             touched <= number && !shared.slots_touched.compare_exchange_weak(touched, number + 1);) {
        }
        return &shared.slots[number];
    }
    return nullptr;
}

std::size_t stack_size_of(const pthread_attr_t* attributes) {
    pthread_attr_t defaults;
    if (attributes == nullptr) pthread_attr_init(&defaults);
    std::size_t size = 0;
    pthread_attr_getstacksize(attributes != nullptr ? attributes : &defaults, &size);
    return size - std::min(size, descriptor_allowance);
}

bool has_own_mask(const pthread_attr_t& attributes) {
    sigset_t mask;
    return next().pthread_attr_getsigmask_np(&attributes, &mask) == 0;
}

SampledThread* prepare_thread(const pthread_attr_t* attributes, void* routine, void* argument) {
    SampledThread* thread =
        connect() && this_process.is_own() ? SampledThread::allocate(stack_size_of(attributes)) : nullptr;
    if (thread == nullptr) return nullptr;
    thread->routine = routine;
    thread->argument = argument;
    thread->requested.blocks_sampling_signal = pretends_to_block();
    if (attributes != nullptr && has_own_mask(*attributes))
        thread->requested.blocks_sampling_signal = false;  // The attributes give the thread a real mask of its own.
    return thread;
}

/// The start routine of a new thread. It ends in a tail call, so it leaves no frame on the thread's stack.
template <typename Result>
Result run_sampled(void* self) {
    auto* thread = static_cast<SampledThread*>(self);
    const auto routine = reinterpret_cast<Result (*)(void*)>(thread->routine);
    void* const argument = thread->argument;
    thread->start();
    return routine(argument);
}

/// The calling thread's state. A thread that was not created through the agent is registered now, in one attempt only.
SampledThread* calling_thread() {
    if (current_thread == nullptr && connect() && !has_tried_to_start && this_process.is_own()) {
        const int saved_errno = errno;
        if (SampledThread* thread = SampledThread::allocate(0)) thread->start();
        errno = saved_errno;
    }
    return current_thread;
}

}  // namespace

SampledThread* SampledThread::allocate(std::size_t stack_size) {
    static_assert(sizeof(SampledThread) <= state_size && sizeof(Workspace) <= workspace_size);
    std::uint8_t* const block = take_block();
    if (block == nullptr) return nullptr;
    auto* const place = block + guard_size + signal_stack_size;
    auto* const thread = new (place) SampledThread;
    thread->workspace_ = reinterpret_cast<Workspace*>(place + state_size);
    thread->stack_size_ = stack_size;
    return thread;
}

void SampledThread::release() {
    workspace_->python.release();
    give_back_block(signal_stack().data() - guard_size);
}

std::span<std::uint8_t> SampledThread::signal_stack() {
    return {reinterpret_cast<std::uint8_t*>(this) - signal_stack_size, signal_stack_size};
}

bool SampledThread::is_on_signal_stack(std::uintptr_t sp) const {
    return sp - (reinterpret_cast<std::uintptr_t>(this) - signal_stack_size) < signal_stack_size;
}

void SampledThread::start_with_first() {
    if (pthread_key_create(&ending_key, end) != 0) return;
    SampledThread* thread = allocate(0);
    if (thread == nullptr) return;
    if (system_call(SYS_gettid) == this_process.pid) {
        thread->stack_top_ = reinterpret_cast<std::uintptr_t>(__libc_stack_end);
        thread->stack_size_ = std::min<std::size_t>(soft_limit(RLIMIT_STACK), largest_trusted_main_stack);
        if (const auto* linker = reinterpret_cast<const ElfW(Ehdr)*>(_r_debug.r_ldbase))
            thread->linker_entry_ = thread->locate(_r_debug.r_ldbase + linker->e_entry);
    }
    thread->start();
    // Map the queue now, since the program may later use up its address space or its number of mappings.
    if (current_thread != nullptr) current_thread->has_queue();
}

void SampledThread::start() {
    const Activity activity;
    has_tried_to_start = true;
    if (stack_top_ == 0) stack_top_ = pthread_self();
    if (!claim_slot()) {
        if (requested.blocks_sampling_signal) mask_sampling_signal(SIG_BLOCK);
        return release();
    }
    pthread_setspecific(ending_key, this);
    current_thread = this;
    install_signal_stack(*this);
    mask_sampling_signal(SIG_UNBLOCK);
}

bool SampledThread::claim_slot() {
    channel::Slot* const slot = this_process.is_recording() ? claim_free_slot(*this_process.channel) : nullptr;
    if (slot == nullptr) return false;
    own_slot = slot_ = slot;
    last_sent_ = {};
    dropped_ = 0;
    depth_budget_ = {};
    has_user_sample_ = false;
    slot_->pid = this_process.pid;
    slot_->pid_namespace = this_process.pid_namespace;
    slot_->tid = static_cast<pid_t>(system_call(SYS_gettid));
    slot_->program = this_process.program;
    slot_->linker_entry = std::exchange(linker_entry_, {0, 0});
    slot_->region = 0;
    slot_->is_given_up = false;
    slot_->depth_cost_ns = 0;
    slot_->has_reported = false;
    slot_->last_report = {};
    slot_->context = {};
    slot_->openmp_teams = slot_->openmp_ticket = 0;
    slot_->paused = this_process.paused.load();
    slot_->start_ns = base::monotonic_ns();
    // A new thread's counters are close to zero, and reading each would take a system call.
    const bool is_new = std::exchange(routine, nullptr) != nullptr;
    slot_->start_cpu_ns = is_new ? 0 : base::clock_ns(CLOCK_THREAD_CPUTIME_ID);
    reported_ = is_new ? Triggers::Ticks() : Triggers::ticks();
    slot_->start_user_ns = reported_.user_ns;
    slot_->start_sleeps = is_new ? 0 : count_sleeps();
    last_report_ = {.time_ns = slot_->start_ns, .cpu_ns = slot_->start_cpu_ns, .cause = channel::Cause::user_tick};
    slot_->state.store(channel::SlotState::live, std::memory_order_release);

    // The first signal can come at once, and must find the thread ready.
    requested.blocks_sampling_signal |= mask_sampling_signal(SIG_BLOCK);
    triggers_.arm(*slot_);
    sampling_ = true;
    return true;
}

/// Maps the queue if need be. That is left until the first report, which most short-lived threads never make.
bool SampledThread::has_queue() {
    if (queue_.memory() == nullptr)
        queue_ = channel::Queue(map_queue(static_cast<std::uint32_t>(slot_ - this_process.channel->slots.data())));
    return queue_.memory() != nullptr;
}

void SampledThread::restart_after_fork(bool go_on) {
    const bool was_sampling = std::exchange(sampling_, false);
    const channel::Slot* parent = std::exchange(slot_, nullptr);
    triggers_.forget();
    queue_ = {};
    if (!was_sampling) return;
    const std::uint32_t region = parent->region;
    if (go_on && claim_slot()) {
        slot_->region = region;
        mask_sampling_signal(SIG_UNBLOCK);
    } else if (requested.blocks_sampling_signal) {
        mask_sampling_signal(SIG_BLOCK);
    }
}

void SampledThread::stop_sampling() {
    sampling_ = false;
    triggers_.disarm(false);
}

void SampledThread::end(void* self) {
    const Activity activity;
    if (!this_process.is_own()) return;
    auto& thread = *static_cast<SampledThread*>(self);
    // Set the key again, so that this runs in a later round than the program's own destructors. The very last round is
    // left to sanitizers, which tear down their state for the thread in it.
    if (++thread.destructor_rounds_ < PTHREAD_DESTRUCTOR_ITERATIONS - 1 && pthread_setspecific(ending_key, self) == 0)
        return;
    hooks::thread_ending();
    const bool was_sampling = std::exchange(thread.sampling_, false);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (was_sampling) thread.slot_->last_report = thread.new_report(channel::Cause::thread_end);
    thread.triggers_.disarm(true);
    current_thread = nullptr;
    if (thread.queue_.memory() != nullptr) unmap(thread.queue_.memory(), sizeof(channel::QueueMemory));
    if (thread.slot_ != nullptr) thread.slot_->state.store(channel::SlotState::ended, std::memory_order_release);
    // The perf event lasts as long as the thread, and its signal must not land on an alternate stack that the program
    // has freed.
    mask_sampling_signal(SIG_BLOCK);
    if (remove_signal_stack(thread)) thread.release();
}

ExecAttempt::ExecAttempt() : thread_(this_process.is_own() ? current_thread : nullptr) {
    if (thread_ != nullptr) thread_->triggers_.begin_exec();
}

ExecAttempt::~ExecAttempt() {
    if (thread_ != nullptr) thread_->triggers_.exec_failed();
}

channel::Slot* thread_slot() {
    if (own_slot == nullptr) calling_thread();
    return own_slot;
}

base::PackedFrame locate(std::uintptr_t address) {
    SampledThread* thread = calling_thread();
    return thread != nullptr ? thread->locate(address) : base::PackedFrame(channel::anonymous_module, address);
}

bool has_stack_room(std::uintptr_t sp) {
    constexpr std::uintptr_t room = 64 << 10;
    return current_thread != nullptr && current_thread->is_on_thread_stack(sp) &&
           current_thread->is_on_thread_stack(sp - room);
}

std::size_t read_further_callers(std::uintptr_t sp, std::span<FurtherCaller> callers) {
    return current_thread != nullptr ? current_thread->read_further_callers(sp, callers) : 0;
}

void set_region(std::uint32_t token) {
    if (channel::Slot* slot = thread_slot()) slot->region.store(token, std::memory_order_relaxed);
}

MPISAMPLE_INTERPOSE int pthread_create(pthread_t* handle, const pthread_attr_t* attributes, void* (*routine)(void*),
                                       void* argument) noexcept {
    SampledThread* thread = prepare_thread(attributes, reinterpret_cast<void*>(routine), argument);
    if (thread == nullptr) return next().pthread_create(handle, attributes, routine, argument);
    const int error = next().pthread_create(handle, attributes, run_sampled<void*>, thread);
    if (error != 0) thread->release();
    return error;
}

MPISAMPLE_EXPORT_VERSION(thrd_create, "GLIBC_2.28");
MPISAMPLE_EXPORT_VERSION(thrd_create, "GLIBC_2.34");
MPISAMPLE_INTERPOSE int mpisample_versioned_thrd_create(pthread_t* handle, int (*routine)(void*), void* argument) {
    SampledThread* thread = prepare_thread(nullptr, reinterpret_cast<void*>(routine), argument);
    if (thread == nullptr) return next().thrd_create(handle, routine, argument);
    const int result = next().thrd_create(handle, run_sampled<int>, thread);
    if (result != c11_success) thread->release();
    return result;
}

}  // namespace mpisample::agent

#pragma once

#include <ucontext.h>

#include <array>
#include <optional>
#include <span>

#include "agent/process/process.hpp"
#include "agent/process/services.hpp"
#include "agent/sampling/triggers.hpp"
#include "agent/stacks/code_map.hpp"
#include "agent/stacks/python_frames.hpp"
#include "agent/stacks/sample_work.hpp"
#include "channel/queue.hpp"

namespace mpisample::agent {

/// The signal state that the program has set on one thread, and that the agent keeps from the kernel. See
/// sampling/signal_masks.hpp and sampling/signal_stacks.hpp.
struct RequestedSignalState {
    bool blocks_sampling_signal = false;
    stack_t own_stack{nullptr, SS_DISABLE, 0};
};

/// The agent's state for one thread. It lies in a mapping of its own: a guard page, the thread's alternate signal
/// stack, this object, and its Workspace.
class SampledThread {
public:
    /// Null if there is no memory. `stack_size` may be 0 if it is not known.
    static SampledThread* allocate(std::size_t stack_size);
    void release();

    /// Starts sampling the calling thread. If the channel has no free slot, the object releases itself.
    void start();
    static void start_with_first();
    void restart_after_fork(bool go_on);

    /// In the signal handler.
    void take_sample(Triggers::Source source, ucontext_t& context);

    /// Takes a last sample when the calling thread is about to end the process. The kernel's work of tearing the
    /// process down is charged to that stack.
    void report_exit();

    /// The thread has spent this long in sched_yield.
    void count_yield(std::int64_t duration_ns);

    /// Stops sampling this thread for good. The wrapper notices that no samples come, and switches to the ring engine.
    void stop_sampling();
    bool is_sampling() const { return sampling_; }

    std::span<std::uint8_t> signal_stack();
    bool is_on_signal_stack(std::uintptr_t sp) const;
    bool is_on_thread_stack(std::uintptr_t sp) const { return stack_top_ - sp < stack_size_; }
    channel::Slot* slot() const { return slot_; }
    base::PackedFrame locate(std::uintptr_t address);
    std::size_t read_further_callers(std::uintptr_t sp, std::span<FurtherCaller> callers);

    /// What pthread_create was asked to run.
    void* routine = nullptr;
    void* argument = nullptr;
    RequestedSignalState requested;

private:
    friend class ExecAttempt;
    static void end(void* self);
    bool claim_slot();
    std::optional<channel::Cause> cause_of(Triggers::Source source, ucontext_t& context);
    channel::Report new_report(channel::Cause cause);
    std::int64_t cpu_clock_at(const channel::Report& report);
    static std::uint64_t count_sleeps();
    std::span<const base::PackedFrame> read_stack(const ucontext_t& context, SampleWork& work,
                                                  base::Truncation& truncation);
    bool has_queue();
    bool is_wrapper_behind() const;
    bool send(channel::Report report, std::span<const base::PackedFrame> frames);

    Triggers triggers_;
    bool sampling_ = false;
    bool has_user_sample_ = false;
    bool locating_ = false;
    std::uint8_t destructor_rounds_ = 0;
    channel::Slot* slot_ = nullptr;
    channel::Queue queue_;
    base::PackedFrame linker_entry_{0, 0};
    std::uintptr_t stack_top_ = 0;
    std::size_t stack_size_ = 0;
    channel::Report last_report_;
    std::uint32_t inferred_clocks_ = 0;
    Triggers::Ticks reported_;
    long faults_ = 0;
    std::uint64_t reported_regions_ = 0;
    unwind::DepthBudget depth_budget_;
    std::int64_t yielded_ns_ = 0, yields_cost_ns_ = 0;  ///< Since they were last reported.
    std::int64_t all_yielded_ns_ = 0;
    std::uint16_t dropped_ = 0;
    std::uint8_t overrun_ = 0;
    std::span<const base::PackedFrame> last_sent_;

    // The large buffers and caches. They are valid as zeros, so their pages cost nothing until they are used. Nothing
    // in them is specific to a thread, so the next thread to use the mapping takes them over as they are.
    struct Workspace;
    Workspace* workspace_ = nullptr;
};

struct SampledThread::Workspace {
    CodeMap walk_code;
    CodeMap locate_code;  ///< Separate from `walk_code`, since a sample can interrupt locate().
    PythonFrames python;
    unwind::RuleCache rules;
    std::array<std::array<base::PackedFrame, base::max_stack_depth>, 2> frames;
};

extern constinit thread_local SampledThread* current_thread;

/// Closes the calling thread's perf event for an exec. The destructor runs only if the exec fails, and undoes that.
class ExecAttempt {
public:
    ExecAttempt();
    ExecAttempt(const ExecAttempt&) = delete;
    ExecAttempt& operator=(const ExecAttempt&) = delete;
    ~ExecAttempt();

private:
    SampledThread* thread_;
};

}  // namespace mpisample::agent

#pragma once

#include <ucontext.h>

#include <array>
#include <optional>
#include <span>

#include "agent/python/python_frames.hpp"
#include "agent/sampling/code_map.hpp"
#include "agent/sampling/sample_work.hpp"
#include "agent/sampling/triggers.hpp"
#include "agent/services.hpp"
#include "channel/queue.hpp"

namespace mpisample::agent {

/// What the program has asked for on one thread, where the agent needs something else.
struct SignalWishes {
    bool blocks_sampling_signal = false;
    stack_t own_stack{nullptr, SS_DISABLE, 0};
};

/// All that the agent keeps for one thread, in a mapping of its own below which lies its signal stack.
class SampledThread {
public:
    /// Null if there is no memory. `stack_size` may be 0 if it is not known.
    static SampledThread* allocate(std::size_t stack_size);
    void release();

    /// Begins to sample the calling thread, or releases itself if the wrapper has no slot for it.
    void start();
    static void start_with_first();
    void restart_after_fork(bool go_on);

    /// In the signal handler.
    void take_sample(Triggers::Source source, ucontext_t& context);

    /// The calling thread is about to end the process. What the kernel does for that is charged to its stack.
    void report_exit();

    /// The thread has spent this long in sched_yield.
    void count_yield(std::int64_t duration_ns);

    /// For good: the wrapper finds a silent thread and samples it from outside.
    void step_aside();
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
    SignalWishes wishes;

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

    // The mapping starts out as zeros, so these cost nothing until they are used. They hold nothing that is particular
    // to a thread, and pass on to the next one as they are.
    struct Workspace;
    Workspace* workspace_ = nullptr;
};

struct SampledThread::Workspace {
    CodeMap walk_code;
    CodeMap locate_code;  ///< A sample can interrupt locate().
    PythonFrames python;
    unwind::RuleCache rules;
    std::array<std::array<base::PackedFrame, base::max_stack_depth>, 2> frames;
};

extern constinit thread_local SampledThread* current_thread;

/// It outlasts current_thread.
extern constinit thread_local channel::Slot* own_slot;

/// Lives while the calling thread tries an exec, and so ends only if that fails.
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

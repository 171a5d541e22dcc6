#include "analysis/findings/burdens.hpp"

#include <map>

#include "base/text.hpp"
#include "runtimes/math_libraries.hpp"
#include "runtimes/patterns.hpp"
#include "runtimes/python_layouts.hpp"

namespace mpisample::analysis {
namespace {

using runtimes::matches_any;

Burden burden_of_call(const Frame& frame) {
    if (matches_any("*mmap *mmap64 *munmap *mremap *brk *madvise *mprotect", frame.name)) return Burden::page_faults;
    // A yield or a sleep is a way to wait, and no program can do without its exit.
    const bool is_unavoidable = matches_any("*sched_yield *nanosleep* *_exit *_Exit", frame.name);
    return is_unavoidable ? Burden::none : Burden::system_calls;
}

}  // namespace

Burdens::Burdens(const Profile& profile, const MpiStacks& mpi) : profile_(profile), mpi_(mpi), stacks_(mpi.size()) {
    classify_stacks();
    mark_reference_routines();
    mark_callers_of_kernel();
    mark_scalar_loops();
}

void Burdens::classify_stacks() {
    std::vector<Facts> of_frames(profile_.frames.size());
    std::ranges::transform(profile_.frames, of_frames.begin(), [](const Frame& own) -> Facts {
        if (own.kernel) {
            if (matches_any("*page_fault* *do_mem_abort*", own.name)) return {.kernel = Kernel::fault};
            return {.kernel =
                        matches_any("do_syscall_64 *el0_svc* system_call*", own.name) ? Kernel::call : Kernel::unknown};
        }
        if (own.name == runtimes::python::collector_label) return {Burden::garbage_collection};
        return {runtimes::is_reference_blas_or_lapack(own.module) ? Burden::slow_library : Burden::none,
                burden_of_call(own)};
    });
    for (StackId stack = 1; stack < stacks_.size(); ++stack) {
        const Facts& outer = stacks_[profile_.stacks[stack].caller];
        Facts& facts = stacks_[stack] = of_frames[profile_.stacks[stack].frame];
        if (facts.kernel == Kernel::outside) {
            facts.user_part = stack;
            // A library that intercepts munmap makes the system call through syscall(), so that inherits the burden.
            if (outer.of_call == Burden::page_faults && frame(stack).library() == runtimes::LibraryKind::system)
                facts.of_call = outer.of_call;
            if (outer.of_code == Burden::garbage_collection) facts.of_code = outer.of_code;
        } else {
            facts = {outer.of_code, outer.of_call, std::max(outer.kernel, facts.kernel), outer.user_part};
        }
    }
}

/// Finds a reference BLAS that is linked into the program, and so has no telling file name. Its routines, such as
/// dgemm_, do their arithmetic themselves, whereas a tuned library's call kernels. So a module counts as one if those
/// routines have over four times as many samples of their own as in callees.
void Burdens::mark_reference_routines() {
    std::vector<bool> is_routine;
    for (const Frame& own : profile_.frames) is_routine.push_back(runtimes::is_blas_matrix_routine(own.name));
    std::vector<StackId> routines(stacks_.size());
    for (StackId stack = 1; stack < stacks_.size(); ++stack)
        routines[stack] = is_routine[profile_.stacks[stack].frame] ? stack : routines[profile_.stacks[stack].caller];
    std::map<std::string_view, std::int64_t> own_less_callees;  // By module.
    for (const Count& count : profile_.counts) {
        const StackId routine = routines[count.stack];
        const auto weight = static_cast<std::int64_t>(count.weight);
        if (routine != root_stack)
            own_less_callees[frame(routine).module] += routine == count.stack ? weight : -4 * weight;
    }
    for (StackId stack = 1; stack < stacks_.size(); ++stack) {
        if (routines[stack] == stack && own_less_callees[frame(stack).module] > 0)
            stacks_[stack].of_code = Burden::slow_library;
    }
}

/// The C library's few instructions around a system call are part of its cost.
void Burdens::mark_callers_of_kernel() {
    for (const Count& count : profile_.counts) {
        Facts& facts = stacks_[count.stack];
        if (count.kind == SampleKind::system && count.stack != root_stack && facts.of_code == Burden::none &&
            frame(count.stack).library() == runtimes::LibraryKind::system && !is_page_fault(count))
            facts.of_code = facts.of_call;
    }
}

/// Considers only code that the user or the site has compiled, since the remedy is to rebuild it.
void Burdens::mark_scalar_loops() {
    std::vector<bool> can_be_rebuilt;
    for (const Frame& own : profile_.frames)
        can_be_rebuilt.push_back(own.library() == runtimes::LibraryKind::own &&
                                 !runtimes::is_of_distribution(own.module));
    const std::uint64_t least = std::max<std::uint64_t>(1, profile_.quality.total / 10);
    hot_ = find_loops(profile_, least, [&](StackId stack) {
        return stacks_[stack].of_code == Burden::none && mpi_.state({.stack = stack}) == State::compute &&
               can_be_rebuilt[profile_.stacks[stack].frame];
    });
    std::erase_if(hot_.loops, [&](const Loop& loop) {
        return loop.self < least || loop.vector_bits != 0 || !loop.has_scalar_floats || !loop.is_plain_sweep;
    });
    hot_.loops.resize(std::min<std::size_t>(hot_.loops.size(), 1));
    name_loops(profile_, hot_);
    for (const Loop& loop : hot_.loops) {
        for (const StackId stack : loop.stacks) stacks_[stack].of_code = Burden::scalar_loop;
    }
}

bool Burdens::is_page_fault(const Count& count) const {
    if (count.kind == SampleKind::faulting || stacks_[count.stack].kernel == Kernel::fault) return true;
    // Files before version 3 do not mark page faults. Outside the C library, a thread seldom enters the kernel for
    // anything else.
    return count.kind == SampleKind::system && profile_.run.header.format_version < 3 &&
           frame(count.stack).library() != runtimes::LibraryKind::system;
}

Burden Burdens::of(const Count& count) const {
    if (count.kind == SampleKind::preempted || count.kind == SampleKind::starting) return Burden::none;
    const State state = mpi_.state(count);
    if (state == State::gpu_launch && mpi_.launches_kernel(count.stack)) return Burden::launching;
    if (state != State::compute) return state == State::io ? Burden::io : Burden::none;
    const Facts& facts = stacks_[count.stack];
    if (facts.of_code == Burden::garbage_collection) return facts.of_code;
    if (is_page_fault(count)) return Burden::page_faults;
    if (count.kind == SampleKind::system || facts.kernel == Kernel::call) return facts.of_call;
    return facts.of_code;
}

std::string_view Burdens::subject(const Count& count) const {
    StackId stack = stacks_[count.stack].user_part;
    switch (of(count)) {
        case Burden::io: return is_file_label(frame(stack)) ? frame(stack).module : std::string_view();
        case Burden::launching: return mpi_.call(count.stack);
        case Burden::slow_library: return frame(stack).module;
        case Burden::system_calls:
            // The C library's function that the program has called.
            while (profile_.stacks[stack].caller != root_stack && !frame(profile_.stacks[stack].caller).is_marker() &&
                   frame(profile_.stacks[stack].caller).library() == runtimes::LibraryKind::system)
                stack = profile_.stacks[stack].caller;
            return frame(stack).library() == runtimes::LibraryKind::system ? frame(stack).name : std::string_view();
        default: return {};
    }
}

StackId Burdens::caller_of_library(StackId stack) const {
    while (stack != root_stack && (stacks_[stack].of_code == Burden::slow_library || frame(stack).kernel))
        stack = profile_.stacks[stack].caller;
    return stack;
}

RankBurdens Burdens::measure(std::span<const Count> counts, const RankTimes& times) const {
    RankBurdens burdens;
    std::map<std::pair<Burden, format::ThreadId>, std::uint64_t> of_others;
    for (const Count& count : counts) {
        const State state = mpi_.state(count);
        if (times.is_rank_thread(count) &&
            (count.kind == SampleKind::preempted || state == State::mpi_wait || state == State::openmp_wait))
            burdens.held_up += count.weight;
        const Burden burden = of(count);
        if (burden == Burden::none) continue;
        RankBurdens::Part& part = burdens.parts[static_cast<std::size_t>(burden)];
        part.all += count.weight;
        if (times.is_rank_thread(count)) {
            part.leader += count.weight;
        } else {
            part.busiest_other = std::max(part.busiest_other, of_others[{burden, count.thread}] += count.weight);
        }
    }
    return burdens;
}

}  // namespace mpisample::analysis

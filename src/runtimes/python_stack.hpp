#pragma once

// Merges a thread's Python frames into its native stack.
//
// The interpreter keeps the Python frames in a linked list. Each is run by some native call of the *evaluation
// function*, _PyEval_EvalFrameDefault, which we call its *host*. A Python frame becomes a *label*, a frame with a name
// and no address, and is inserted as the callee of its host. So C that calls Python that calls C appears in the right
// order. How to find a frame's host depends on the version: see the three follow_ functions.
//
// The thread may have been interrupted in the middle of changing its list, so no pointer is trusted.

#include <optional>
#include <utility>

#include "base/module.hpp"
#include "base/stack.hpp"
#include "runtimes/python_lines.hpp"
#include "runtimes/python_text.hpp"
#include "runtimes/python_threads.hpp"

namespace mpisample::runtimes::python {

/// An interpreter of a known build, as one process has loaded it.
struct Loaded {
    Interpreter interpreter;
    std::uint32_t module = 0;
    std::uint64_t bias = 0;
};

struct MixedStack {
    /// The whole buffer, of which `depth` frames are in use. The innermost comes first.
    std::span<base::PackedFrame> frames;

    std::uint32_t& depth;
    base::Truncation& truncation;
};

/// Scratch space for reading a stack, and caches that last from one stack to the next. Valid when zero-filled.
struct Workspace {
    struct Known {
        std::uint64_t key;
        base::PackedFrame frame;
    };

    std::uint64_t thread_state;  ///< The PyThreadState that was found last, which is tried first.
    Text name, file;
    std::array<base::PackedFrame, 32> evaluation_calls;  ///< Places that were seen to call the evaluation function.
    std::array<Known, 1024> known;

    /// Of each native frame. The caller fills them in.
    std::array<std::uint64_t, base::max_stack_depth> stack_pointers;

    std::array<base::PackedFrame, base::max_stack_depth> labels;
    std::array<std::uint16_t, base::max_stack_depth> hosts;  ///< For each label, the native frame that evaluates it.
};

/// Reads one stack. Besides the functions that python_memory.hpp lists, its Process has:
///
///   base::PackedFrame label(base::ModuleKind, std::string_view name, std::string_view file, std::uint32_t line);
///   bool take_steps(std::int32_t steps);
///
/// take_steps() charges work to the sample's time limit. Once it returns false, the stack is truncated as too deep.
template <class Process>
class StackReader {
public:
    StackReader(Process& process, const Loaded& loaded, Workspace& work, MixedStack stack)
        : process_(process),
          fields_(process),
          loaded_(loaded),
          layout_(*loaded.interpreter.layout),
          work_(work),
          stack_(stack) {}

    /// Leaves the stack as it is if a read fails. Frames whose place is not certain are left out.
    void add_frames(std::uint64_t thread_descriptor) {
        const ThreadState thread = ThreadFinder<Process>(process_, layout_, thread_descriptor)
                                       .find(loaded_.bias + loaded_.interpreter.runtime, work_.thread_state);
        // If the search ran out of steps, its result means nothing, so keep the cached one.
        if (!process_.take_steps(0)) return;
        work_.thread_state = thread.address;
        if (thread.top == 0) return;
        if (layout_.has_frame_objects()) {
            follow_frame_objects(thread);
        } else if (layout_.has_c_frames()) {
            follow_c_frames(thread);
        } else {
            follow_entry_frames(thread);
        }
        if (!fields_.ok() || placed_ == 0) return;
        if (placed_ < work_.labels.size() && is_collecting(thread)) add_collector();
        merge();
    }

private:
    /// The cost of reading one Python frame, where unwinding a native frame is one step.
    static constexpr std::int32_t frame_steps = 2;

    /// Whether to read this link of a chain. If room or time has run out, the stack is cut here.
    bool may_go_on(std::uint64_t link) {
        // A list that was caught in mid-update can have a cycle. Brent's algorithm detects it: mark the link at each
        // power of two, and stop on meeting the mark again.
        if (!fields_.ok() || link == marked_link_) return false;
        if (++links_ == next_mark_) {
            marked_link_ = link;
            next_mark_ *= 2;
        }
        is_cut_ = count_ == work_.labels.size() || !process_.take_steps(frame_steps);
        return !is_cut_;
    }

    /// 3.9 and 3.10: the n-th frame belongs to the n-th call of the evaluation function.
    void follow_frame_objects(ThreadState thread) {
        std::uint32_t calls = 0;
        for (std::uint32_t i = 0; i < stack_.depth; ++i) learn_evaluation_call(i);
        for (std::uint32_t i = 0; i < stack_.depth; ++i) {
            if (is_evaluation(i)) work_.hosts[calls++] = static_cast<std::uint16_t>(i);
        }
        std::uint64_t frame = thread.top;
        for (; frame != 0 && count_ < calls && may_go_on(frame); frame = fields_.get(frame + layout_.frame.previous)) {
            if (!append_label(frame)) return;
        }
        if (count_ == calls) {
            if (frame == 0 || stack_.truncation != base::Truncation::none) placed_ = count_;
        } else if (is_cut_) {
            placed_ = count_;
        } else if (count_ + 1 == calls && work_.hosts[0] <= 1) {
            // The innermost call has not yet pushed its frame, or has popped it.
            for (; placed_ < count_; ++placed_) work_.hosts[placed_] = work_.hosts[placed_ + 1];
        }
    }

    bool is_in_evaluation_symbol(std::uint32_t i) const {
        return stack_.frames[i].module() == loaded_.module &&
               stack_.frames[i].address() - loaded_.interpreter.evaluation < loaded_.interpreter.evaluation_size;
    }

    /// The evaluation function's `.cold` part lies outside its symbol. To recognise it, remember the call sites from
    /// which the function itself was entered: any frame that is called from one of them is the evaluation function.
    void learn_evaluation_call(std::uint32_t i) {
        if (i + 1 == stack_.depth || !is_in_evaluation_symbol(i)) return;
        for (base::PackedFrame& call : work_.evaluation_calls) {
            if (call.bits() == 0) call = stack_.frames[i + 1];
            if (call == stack_.frames[i + 1]) return;
        }
    }

    bool is_evaluation(std::uint32_t i) const {
        if (is_in_evaluation_symbol(i)) return true;
        if (i + 1 == stack_.depth || stack_.frames[i].module() != loaded_.module) return false;
        for (const base::PackedFrame call : work_.evaluation_calls) {
            if (call.bits() == 0 || call == stack_.frames[i + 1]) return call.bits() != 0;
        }
        return false;
    }

    /// 3.11 and 3.12: each call of the evaluation function has a _PyCFrame on the native stack, which points at its
    /// innermost Python frame. The _PyCFrame's address tells the host.
    void follow_c_frames(ThreadState thread) {
        const std::uint64_t root = thread.address + layout_.thread.base;
        for (std::uint64_t call = thread.top; find_host(call) && may_go_on(call);) {
            std::uint64_t frame = fields_.get(call + layout_.c_frame.current);
            call = fields_.get(call + layout_.c_frame.previous);
            const std::uint64_t end = call != root && call != 0 ? fields_.get(call + layout_.c_frame.current) : 0;
            for (; frame != end; frame = fields_.get(frame + layout_.frame.previous)) {
                if (frame == 0) return;
                if (!may_go_on(frame)) return is_cut_ ? place() : void();
                if (!is_entry(frame)) append_label(frame);
            }
            place();
        }
    }

    /// Since 3.13: the Python frames of each call end in an *entry frame*, which lies on the native stack. Its address
    /// tells the host.
    void follow_entry_frames(ThreadState thread) {
        const std::uint64_t base = thread.address + layout_.thread.base;
        std::uint32_t first_free_host = 0;
        for (std::uint64_t frame = thread.top; frame != 0 && frame != base && may_go_on(frame);
             frame = fields_.get(frame + layout_.frame.previous)) {
            if (!is_entry(frame)) {
                append_label(frame);
            } else if (find_host(frame)) {
                place();
                first_free_host = host_ + 1;
            } else {
                return;
            }
        }
        if (!is_cut_) return;
        // The list was cut before the next entry frame. The remaining frames go to the next call of the evaluation
        // function.
        for (std::uint32_t i = 0; i < stack_.depth; ++i) learn_evaluation_call(i);
        host_ = first_free_host;
        while (host_ < stack_.depth && !is_evaluation(host_)) ++host_;
        if (host_ < stack_.depth) place();
    }

    std::uint8_t owner(std::uint64_t frame) { return fields_.template get<std::uint8_t>(frame + layout_.frame.owner); }
    bool is_entry(std::uint64_t frame) { return owner(frame) >= owned_by_native_stack; }

    /// Moves `host_` outwards to the native frame whose part of the stack holds this address. False unless that frame
    /// is the interpreter's.
    bool find_host(std::uint64_t variable) {
        for (; host_ + 1 < stack_.depth; ++host_) {
            if (work_.stack_pointers[host_] <= variable && variable < work_.stack_pointers[host_ + 1])
                return stack_.frames[host_].module() == loaded_.module;
        }
        return false;
    }

    void place() {
        for (; placed_ < count_; ++placed_) work_.hosts[placed_] = static_cast<std::uint16_t>(host_);
    }

    /// Appends the frame's label. False, and nothing is appended, for a frame that is not shown.
    bool append_label(std::uint64_t frame) {
        constexpr std::uint64_t reference_tags = 3;
        const std::uint64_t code = fields_.get(frame + layout_.frame.code) & ~reference_tags;
        if (code == 0 || fields_.get(code + object_type) != loaded_.bias + loaded_.interpreter.code_type) return false;
        const std::optional<std::int64_t> offset = instruction_offset(frame, code);
        if (!offset) return false;
        const bool recurses = std::exchange(last_place_, {code, *offset}) == std::pair(code, *offset);
        work_.labels[count_] = recurses ? work_.labels[count_ - 1] : label(code, *offset);
        ++count_;
        return true;
    }

    /// In bytes. Nothing for a frame that tracebacks leave out too: a shim, or one that is still being set up.
    std::optional<std::int64_t> instruction_offset(std::uint64_t frame, std::uint64_t code) {
        const auto integer = [&](std::uint64_t at) -> std::int64_t { return fields_.template get<std::int32_t>(at); };
        const std::uint64_t place = frame + layout_.frame.instruction;
        if (layout_.has_frame_objects()) return integer(place) * (layout_.minor == 9 ? 1 : 2);
        const auto offset = static_cast<std::int64_t>(fields_.get(place) - code - layout_.code.instructions);
        if (offset < 2 * integer(code + layout_.code.first_traceable) && owner(frame) != owned_by_generator) return {};
        return offset;
    }

    /// Labels are cached. The key includes the name and the file, since a new code object can reuse all the addresses
    /// of one that was freed.
    base::PackedFrame label(std::uint64_t code, std::int64_t offset) {
        work_.name.read(fields_, layout_, fields_.get(code + layout_.code.name));
        if (const std::uint64_t file = fields_.get(code + layout_.code.file); file != file_) {
            work_.file.read(fields_, layout_, file);
            file_ = file;
        }
        const auto first_line = fields_.template get<std::uint32_t>(code + layout_.code.first_line);
        const std::uint64_t lines = fields_.get(code + layout_.code.lines);
        const std::uint64_t place = std::uint64_t{first_line} << 32 | static_cast<std::uint32_t>(offset);
        const std::uint64_t key = mix(mix(mix(work_.name.hash(), place), work_.file.hash()), lines);
        Workspace::Known& known = work_.known[key % work_.known.size()];
        if (known.key != key && fields_.ok()) {
            // The table of lines is searched from its start, which takes long in a huge function.
            constexpr std::int64_t bytes_per_step = 8, most_steps = 1 << 16;
            if (!process_.take_steps(
                    static_cast<std::int32_t>(std::clamp<std::int64_t>(offset / bytes_per_step, 0, most_steps))))
                return process_.label(base::ModuleKind::python, work_.name.utf8(), work_.file.utf8(), 0);
            const std::uint32_t line =
                offset < 0 ? first_line : LineTable<Process>(process_, lines).find(layout_, first_line, offset);
            known = {key, process_.label(base::ModuleKind::python, work_.name.utf8(), work_.file.utf8(), line)};
        }
        return known.frame;
    }

    /// Whether this thread runs the garbage collector. A stripped interpreter has no function names to tell that by, so
    /// we read its flag, which all threads share. A thread that is in the interpreter's own code holds the GIL, and so
    /// is the one that collects.
    bool is_collecting(ThreadState thread) {
        if (stack_.frames[0].module() != loaded_.module) return false;
        const auto offset = [&](Layout::Offset given) -> std::uint64_t {
            return layout_.publishes_lists() ? fields_.get(loaded_.bias + loaded_.interpreter.runtime + given) : given;
        };
        const std::uint64_t state = fields_.get(thread.address + thread_interpreter) + offset(layout_.collector.state);
        return fields_.template get<std::int32_t>(state + offset(layout_.collector.collecting)) == 1;
    }

    /// Inserts the collector's label as the callee of the innermost Python frame.
    void add_collector() {
        for (std::uint32_t i = placed_++; i > 0; --i) {
            work_.labels[i] = work_.labels[i - 1];
            work_.hosts[i] = work_.hosts[i - 1];
        }
        work_.labels[0] = process_.label(base::ModuleKind::state, collector_label, "", 0);
    }

    /// Inserts the labels among the native frames, in place and from the outside in. If they do not all fit, the
    /// outermost frames are dropped.
    void merge() {
        if (is_cut_) {
            // Python frames are missing outside the last that was placed, so the native frames there are left out too.
            stack_.depth = work_.hosts[placed_ - 1];
            stack_.truncation = base::Truncation::too_deep;
        }
        const std::size_t total = stack_.depth + placed_;
        for (std::size_t natives = stack_.depth, labels = placed_; labels > 0;) {
            const base::PackedFrame frame =
                work_.hosts[labels - 1] >= natives ? work_.labels[--labels] : stack_.frames[--natives];
            if (natives + labels < stack_.frames.size()) stack_.frames[natives + labels] = frame;
        }
        if (total > stack_.frames.size()) stack_.truncation = base::Truncation::too_deep;
        stack_.depth = static_cast<std::uint32_t>(std::min(total, stack_.frames.size()));
    }

    Process& process_;
    Fields<Process> fields_;
    const Loaded& loaded_;
    const Layout& layout_;
    Workspace& work_;
    MixedStack stack_;
    std::uint32_t count_ = 0;   ///< The number of labels so far.
    std::uint32_t placed_ = 0;  ///< How many of them have a host.
    std::uint32_t host_ = 0;
    std::uint32_t links_ = 0, next_mark_ = 1;
    std::uint64_t marked_link_ = 0;
    bool is_cut_ = false;
    std::pair<std::uint64_t, std::int64_t> last_place_{};  ///< The code and the offset of the latest label.
    std::uint64_t file_ = 0;                               ///< The address of the text in `work_.file`.
};

}  // namespace mpisample::runtimes::python

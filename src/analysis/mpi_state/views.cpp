#include "analysis/mpi_state/views.hpp"

#include <map>

#include "analysis/mpi_state/python_stacks.hpp"
#include "base/pair_table.hpp"

namespace mpisample::analysis {
namespace {

/// Appends frames and stacks to a tree, each once.
class ViewGrower {
public:
    ViewGrower(model::StackTree& tree, Detail detail) : tree_(tree), detail_(detail), copies_(tree.frames.size()) {}

    StackId with_frame(StackId caller, FrameId original) {
        if (!copies_[original]) {
            Frame frame = tree_.frames[original];
            if (detail_ == Detail::functions) frame.file.clear(), frame.line = 0;
            copies_[original] = add(std::move(frame));
        }
        return extend(caller, copies_[original].value_or(0));
    }

    StackId with_call(StackId caller, const std::string& call) {
        Frame frame;
        frame.name = call;
        return extend(caller, add(std::move(frame)));
    }

private:
    FrameId add(Frame frame) {
        const auto [place, is_new] = frames_.try_emplace(std::move(frame), tree_.frames.size());
        if (is_new) tree_.frames.push_back(place->first);
        return place->second;
    }

    StackId extend(StackId caller, FrameId frame) {
        const StackId stack = first_stack_ + stacks_.add({caller, frame});
        if (stack == tree_.stacks.size()) tree_.stacks.push_back({caller, frame});
        return stack;
    }

    model::StackTree& tree_;
    Detail detail_;
    std::vector<std::optional<FrameId>> copies_;
    std::map<Frame, FrameId> frames_;
    StackId first_stack_ = static_cast<StackId>(tree_.stacks.size());
    base::PairTable stacks_;
};

/// Copies the part of a stack above its first Python frame, leaving out the interpreter's frames.
StackId without_interpreter(const model::StackTree& tree, const PythonStacks& python, ViewGrower& grower,
                            StackId stack) {
    std::vector<FrameId> kept;
    for (StackId part = stack; part != root_stack; part = tree.stacks[part].caller) {
        if (!python.is_interpreter(tree.stacks[part].frame)) kept.push_back(tree.stacks[part].frame);
    }
    StackId shown = root_stack;
    for (; !kept.empty(); kept.pop_back()) shown = grower.with_frame(shown, kept.back());
    return shown;
}

/// The MPI view of a stack in MPI, whose call may be known only from a frame far inside.
StackId from_call_inwards(const model::StackTree& tree, const MpiStacks& mpi, ViewGrower& grower, StackId start,
                          StackId stack) {
    std::vector<FrameId> inner;
    for (StackId part = stack; mpi.in_mpi(part); part = tree.stacks[part].caller) {
        if (!mpi.is_binding(part)) inner.push_back(tree.stacks[part].frame);
    }
    StackId shown = grower.with_call(start, mpi.call(stack));
    for (; !inner.empty(); inner.pop_back()) shown = grower.with_frame(shown, inner.back());
    return shown;
}

}  // namespace

StackView::StackView(model::StackTree& tree, const MpiStacks& mpi, View view, Detail detail) : mpi_(mpi), view_(view) {
    if (view == View::expert && detail == Detail::as_loaded) return;
    const PythonStacks python(tree);
    ViewGrower grower(tree, detail);
    shown_.resize(mpi.size(), root_stack);
    for (StackId stack = 1; stack < shown_.size(); ++stack) {
        const auto [caller, frame] = tree.stacks[stack];
        if (view == View::user && mpi.in_gpu(stack)) {
            shown_[stack] = grower.with_call(shown_[tree.stacks[mpi.call_entry(stack)].caller], mpi.call(stack));
        } else if (view == View::user && !mpi.in_mpi(stack) && python.has_python_frame(stack)) {
            const StackId outer =
                python.has_python_frame(caller) ? shown_[caller] : without_interpreter(tree, python, grower, caller);
            shown_[stack] = python.is_interpreter(frame) ? outer : grower.with_frame(outer, frame);
        } else if (view == View::expert || !mpi.in_mpi(stack)) {
            const bool hidden = view == View::mpi && !tree.frames[frame].is_marker();
            shown_[stack] = hidden ? shown_[caller] : grower.with_frame(shown_[caller], frame);
        } else if (mpi.in_mpi(caller) && mpi.call(caller) == mpi.call(stack)) {
            const bool hidden = view == View::user || mpi.is_binding(stack);
            shown_[stack] = hidden ? shown_[caller] : grower.with_frame(shown_[caller], frame);
        } else {
            const StackId outside = shown_[tree.stacks[mpi.entry(stack)].caller];
            shown_[stack] = view == View::user ? grower.with_call(outside, mpi.call(stack))
                                               : from_call_inwards(tree, mpi, grower, outside, stack);
        }
    }
}

std::optional<Count> StackView::show(Count count) const {
    if (shown_.empty()) return count;
    const bool in_mpi = mpi_.in_mpi(count.stack);
    if (view_ == View::mpi && !in_mpi) return std::nullopt;
    if (view_ == View::user && mpi_.in_call(count.stack)) count.kind = SampleKind::running;
    count.stack = shown_[count.stack];
    return count;
}

}  // namespace mpisample::analysis

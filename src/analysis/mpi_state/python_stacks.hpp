#pragma once

#include <vector>

#include "model/profile.hpp"

namespace mpisample::analysis {

/// Tells a Python program's own frames from the interpreter's. mpi4py and the standard library's modules in C count as
/// the interpreter.
class PythonStacks {
public:
    explicit PythonStacks(const model::StackTree& tree);

    /// These two are false throughout a profile that has no Python frames.
    bool is_interpreter(model::FrameId frame) const { return frames_[frame] == Code::interpreter; }
    bool is_of_library(model::FrameId frame) const { return frames_[frame] != Code::own; }

    bool has_python_frame(model::StackId stack) const { return stacks_[stack].has_python; }

    /// The stack without the interpreter's frames at its inner end, where a Python frame stands for them.
    model::StackId own_part(model::StackId stack) const { return stacks_[stack].own_part; }

private:
    enum class Code : std::uint8_t { own, interpreter, package };
    struct Facts {
        model::StackId own_part = model::root_stack;
        bool has_python = false;
    };

    std::vector<Code> frames_;
    std::vector<Facts> stacks_;
};

}  // namespace mpisample::analysis

#include "analysis/mpi_state/python_stacks.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "runtimes/patterns.hpp"

namespace mpisample::analysis {
namespace {

constexpr std::string_view interpreter_files = "python python[0-9]* libpython[0-9]* platform-python*";
constexpr std::string_view interpreter_paths = "*/lib-dynload/* */mpi4py/MPI.*";
constexpr std::string_view package_paths = "*/site-packages/* */dist-packages/*";

/// The program may itself be installed as a package, so only the Python code of these well-known libraries counts as
/// not its own.
constexpr std::string_view library_paths =
    "*-packages/numpy/* *-packages/scipy/* *-packages/pandas/* *-packages/mpi4py/* *-packages/h5py/* "
    "*-packages/torch/* *-packages/cupy/* *-packages/jax/* *-packages/numba/* <__array_function__*";

}  // namespace

PythonStacks::PythonStacks(const model::StackTree& tree) : frames_(tree.frames.size()), stacks_(tree.stacks.size()) {
    const auto is_python = [](const model::Frame& frame) { return frame.kind == model::FrameKind::python; };
    if (std::ranges::any_of(tree.frames, is_python)) {
        std::ranges::transform(tree.frames, frames_.begin(), [](const model::Frame& frame) {
            using runtimes::matches_any;
            if (frame.kind == model::FrameKind::python && matches_any(library_paths, frame.module))
                return Code::package;
            if (frame.kind != model::FrameKind::code) return Code::own;
            if (matches_any(interpreter_files, std::string(base::base_name(frame.module))) ||
                matches_any(interpreter_paths, frame.module))
                return Code::interpreter;
            return matches_any(package_paths, frame.module) ? Code::package : Code::own;
        });
    }
    for (model::StackId stack = 1; stack < stacks_.size(); ++stack) {
        const auto [caller, frame] = tree.stacks[stack];
        const Facts outer = stacks_[caller];
        stacks_[stack] = {outer.has_python && is_interpreter(frame) ? outer.own_part : stack,
                          outer.has_python || is_python(tree.frames[frame])};
    }
}

}  // namespace mpisample::analysis

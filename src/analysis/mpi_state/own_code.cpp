#include "analysis/mpi_state/own_code.hpp"

#include "analysis/mpi_state/python_stacks.hpp"
#include "analysis/openmp/teams.hpp"
#include "symbols/spelling.hpp"

namespace mpisample::analysis {

bool is_runtime_function(std::string_view name, runtimes::LibraryKind library) {
    using enum runtimes::LibraryKind;
    return library == system || library == language || library == openmp || name.ends_with("@plt") ||
           name == "_start" || symbols::is_in_standard_library(name);
}

OwnCode::OwnCode(const Profile& profile, const MpiStacks& mpi) : profile_(profile), mpi_(mpi) {
    const PythonStacks python(profile);
    for (FrameId id = 0; id < profile.frames.size(); ++id) {
        const Frame& frame = profile.frames[id];
        is_own_.push_back(!is_runtime_function(frame.name, frame.library()) && !is_file_label(frame) &&
                          !python.is_of_library(id) && !is_made_by_openmp(frame));
    }
}

const Frame* OwnCode::innermost(StackId stack) const {
    if (mpi_.in_call(stack)) stack = profile_.stacks[mpi_.call_entry(stack)].caller;
    while (stack != root_stack && !is_own(profile_.stacks[stack].frame)) stack = profile_.stacks[stack].caller;
    const Frame& frame = profile_.frames[profile_.stacks[stack].frame];
    return stack == root_stack || frame.is_marker() ? nullptr : &frame;
}

}  // namespace mpisample::analysis

#pragma once

#include <map>
#include <memory>
#include <string>

#include "record/sampling/address_space.hpp"
#include "runtimes/python_interpreter.hpp"

namespace mpisample::runtimes::python {
struct Workspace;
}

namespace mpisample::record {

/// Empty unless the module is a Python whose functions cannot be shown.
std::string python_warning(const KnownModule& module);

/// Adds the Python frames to the stacks of sleeping threads.
class PythonWalker {
public:
    PythonWalker();

    /// The array in which the native walk must store each frame's stack pointer.
    std::uint64_t* stack_pointers();

    /// Inserts the Python frames into the result of that walk, which has the innermost frame first. Returns true if it
    /// has read the thread's memory, so that the caller must check again that the thread has not run.
    bool add_to(std::span<base::PackedFrame> frames, unwind::Walk& walk, AddressSpace& space, pid_t tid);

private:
    std::unique_ptr<runtimes::python::Workspace, void (*)(void*)> workspace_;
    std::map<std::uint32_t, runtimes::python::Interpreter> modules_;  ///< By module: which interpreter it is, if any.
};

}  // namespace mpisample::record

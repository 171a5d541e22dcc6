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

    /// Where a walk has to leave the stack pointer of each frame.
    std::uint64_t* stack_pointers();

    /// After that walk, with the innermost frame first. True if it has read the thread's memory.
    bool add_to(std::span<base::PackedFrame> frames, unwind::Walk& walk, AddressSpace& space, pid_t tid);

private:
    std::unique_ptr<runtimes::python::Workspace, void (*)(void*)> workspace_;
    std::map<std::uint32_t, runtimes::python::Interpreter> modules_;  ///< What each has turned out to be.
};

}  // namespace mpisample::record

#pragma once

#include <elf.h>

#include <cstdint>
#include <span>

#include "agent/stacks/sample_work.hpp"
#include "unwind/walk.hpp"

namespace mpisample::agent {

/// Checks, once for each module, whether it is a Python interpreter. It is async-signal-safe.
void look_for_python(std::uint32_t module, std::span<const Elf64_Phdr> segments, std::uint64_t bias);

/// Adds one thread's Python frames to its samples. It maps memory only where there is an interpreter. Valid when
/// zero-filled.
class PythonFrames {
public:
    /// The array in which the native walk must store each frame's stack pointer. Null until there is an interpreter.
    std::uint64_t* stack_pointers();

    /// Inserts the Python frames into the result of that walk.
    void add_to(std::span<base::PackedFrame> frames, unwind::Walk& walk, SampleWork& work);

    /// Unmaps the workspace. The object can be used again afterwards.
    void release();

private:
    struct Workspace;
    Workspace* workspace_;
};

}  // namespace mpisample::agent

#pragma once

#include <elf.h>

#include <cstdint>
#include <span>

#include "agent/sampling/sample_work.hpp"
#include "unwind/walk.hpp"

namespace mpisample::agent {

/// Finds out, once for each module, whether it is a Python interpreter. Fit for a signal handler.
void look_for_python(std::uint32_t module, std::span<const Elf64_Phdr> segments, std::uint64_t bias);

/// Adds one thread's Python frames to its samples. It maps memory only where there is an interpreter. Valid when
/// zero-filled.
class PythonFrames {
public:
    /// Where a walk has to leave the stack pointer of each frame. Null while none are needed.
    std::uint64_t* stack_pointers();

    /// After that walk.
    void add_to(std::span<base::PackedFrame> frames, unwind::Walk& walk, SampleWork& work);

    /// It can be used again afterwards.
    void release();

private:
    struct Workspace;
    Workspace* workspace_;
};

}  // namespace mpisample::agent

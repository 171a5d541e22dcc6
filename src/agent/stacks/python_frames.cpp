#include "agent/stacks/python_frames.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <atomic>
#include <cerrno>
#include <utility>

#include "agent/process/own_memory.hpp"
#include "agent/process/process.hpp"
#include "agent/process/services.hpp"
#include "agent/stacks/page_probes.hpp"
#include "arch/system_call.hpp"
#include "runtimes/python_stack.hpp"

namespace mpisample::agent {
namespace {

namespace python = runtimes::python;

constinit python::Loaded loaded_python;
constinit std::atomic<bool> python_is_claimed = false, python_is_loaded = false;
constinit std::array<std::atomic<bool>, channel::max_modules> looked_for_python{};

/// Reads the agent's own process after checking that the pages are mapped. Only for memory that no other thread can
/// unmap during the sample.
class ProbedMemory {
public:
    explicit ProbedMemory(PageProbes& pages) : pages_(pages) {}

    [[gnu::always_inline]] bool read(std::uint64_t address, void* out, std::size_t size) {
        const std::uint64_t first = address / PageProbes::page_size,
                            last = (address + size - 1) / PageProbes::page_size;
        if (!pages_.can_read(first) || (last != first && !pages_.can_read(last))) return false;
        std::memcpy(out, reinterpret_cast<const void*>(address), size);
        return true;
    }

private:
    PageProbes& pages_;
};

/// The process that python::StackReader reads, for the length of one sample.
class PythonProcess : public ProbedMemory {
public:
    /// `own_state` is a thread state that no other thread frees, or 0.
    PythonProcess(PageProbes& pages, std::uint64_t own_state, SampleWork& work)
        : ProbedMemory(pages), own_state_(own_state), work_(work) {}

    bool take_steps(std::int32_t steps) { return work_.take_steps(steps); }

    /// For memory that another thread may free. It could be unmapped between a check and a read, so the kernel copies
    /// it.
    bool read_shared(std::uint64_t address, void* out, std::size_t size) {
        if (address == own_state_) return read(address, out, size);
        if (!take_steps(SampleWork::system_call_steps)) return false;
        const iovec here{out, size}, there{reinterpret_cast<void*>(address), size};
        const long copied = system_call(SYS_process_vm_readv, this_process.pid, &here, 1, &there, 1, 0);
        if (copied >= 0 || copied == -EFAULT) return copied == static_cast<long>(size);
        return read(address, out, size);  // Containers' seccomp filters often forbid that call.
    }

    static base::PackedFrame label(base::ModuleKind kind, std::string_view name, std::string_view file,
                                   std::uint32_t line) {
        return label_frame(kind, name, file, line);
    }

private:
    std::uint64_t own_state_;
    SampleWork& work_;
};

}  // namespace

struct PythonFrames::Workspace {
    PageProbes pages;
    python::Workspace reader;
};

void look_for_python(std::uint32_t module, std::span<const Elf64_Phdr> segments, std::uint64_t bias) {
    if (python_is_claimed || looked_for_python[module].exchange(true)) return;
    PageProbes pages{};
    ProbedMemory memory(pages);
    const python::Interpreter found = python::identify(memory, segments, bias);
    if (found.layout == nullptr || python_is_claimed.exchange(true)) return;
    loaded_python = {found, module, bias};
    python_is_loaded = true;
}

std::uint64_t* PythonFrames::stack_pointers() {
    if (workspace_ == nullptr && python_is_loaded) workspace_ = static_cast<Workspace*>(map_private(sizeof(Workspace)));
    return workspace_ != nullptr ? workspace_->reader.stack_pointers.data() : nullptr;
}

void PythonFrames::add_to(std::span<base::PackedFrame> frames, unwind::Walk& walk, SampleWork& work) {
    const auto is_interpreters = [](base::PackedFrame frame) { return frame.module() == loaded_python.module; };
    if (workspace_ == nullptr || std::ranges::none_of(frames.first(walk.depth), is_interpreters)) return;
    workspace_->pages.begin_sample();
    // Only the main thread's state is safe to read directly: that thread frees the others' when it ends the
    // interpreter.
    PythonProcess process(
        workspace_->pages,
        own_slot != nullptr && own_slot->tid == this_process.pid ? workspace_->reader.thread_state : 0, work);
    python::StackReader(process, loaded_python, workspace_->reader, {frames, walk.depth, walk.truncation})
        .add_frames(pthread_self());
}

void PythonFrames::release() {
    if (workspace_ != nullptr) unmap(std::exchange(workspace_, nullptr), sizeof(Workspace));
}

}  // namespace mpisample::agent

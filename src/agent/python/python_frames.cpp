#include "agent/python/python_frames.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <atomic>
#include <cerrno>

#include "agent/own_memory.hpp"
#include "agent/process.hpp"
#include "agent/sampling/code_map.hpp"
#include "agent/services.hpp"
#include "arch/cpu.hpp"
#include "arch/system_call.hpp"
#include "runtimes/python_stack.hpp"

namespace mpisample::agent {
namespace {

namespace python = runtimes::python;

constinit python::Loaded loaded_python;
constinit std::atomic<bool> python_is_claimed = false, python_is_loaded = false;
constinit std::array<std::atomic<bool>, channel::max_modules> looked_for_python{};

/// The agent's own process, for the length of one sample. Each page is probed once.
class PythonProcess {
public:
    [[gnu::always_inline]] bool read(std::uint64_t address, void* out, std::size_t size) {
        const std::uint64_t first = address / page_size, last = (address + size - 1) / page_size;
        if (!is_mapped(first) || (last != first && !is_mapped(last))) return false;
        std::memcpy(out, reinterpret_cast<const void*>(address), size);
        return true;
    }

    /// Memory can be unmapped between a probe and a read, but not while the kernel copies it.
    bool read_shared(std::uint64_t address, void* out, std::size_t size) {
        const iovec here{out, size}, there{reinterpret_cast<void*>(address), size};
        const long copied = system_call(SYS_process_vm_readv, this_process.pid, &here, 1, &there, 1, 0);
        if (copied >= 0 || copied == -EFAULT) return copied == static_cast<long>(size);
        return read(address, out, size);  // Containers' seccomp filters often forbid that call.
    }

    static base::PackedFrame label(std::string_view name, std::string_view file, std::uint32_t line) {
        return label_frame(base::ModuleKind::python, name, file, line);
    }

private:
    static constexpr std::uint64_t page_size = arch::smallest_page_size;

    [[gnu::always_inline]] bool is_mapped(std::uint64_t page) {
        std::uint64_t& probed = probed_[page % probed_.size()];
        if (probed != page + 1 && is_readable(page * page_size)) probed = page + 1;
        return probed == page + 1;
    }

    std::array<std::uint64_t, 128> probed_{};
};

}  // namespace

void look_for_python(std::uint32_t module, std::span<const Elf64_Phdr> segments, std::uint64_t bias) {
    if (python_is_claimed || looked_for_python[module].exchange(true)) return;
    PythonProcess process;
    const python::Interpreter found = python::identify(process, segments, bias);
    if (found.layout == nullptr || python_is_claimed.exchange(true)) return;
    loaded_python = {found, module, bias};
    python_is_loaded = true;
}

std::uint64_t* PythonFrames::stack_pointers() {
    if (workspace_ == nullptr && python_is_loaded)
        workspace_ = static_cast<python::Workspace*>(map_private(sizeof(python::Workspace)));
    return workspace_ != nullptr ? workspace_->stack_pointers.data() : nullptr;
}

void PythonFrames::add_to(std::span<base::PackedFrame> frames, unwind::Walk& walk) {
    const auto is_interpreters = [](base::PackedFrame frame) { return frame.module() == loaded_python.module; };
    if (workspace_ == nullptr || std::ranges::none_of(frames.first(walk.depth), is_interpreters)) return;
    PythonProcess process;
    python::StackReader(process, loaded_python, *workspace_, {frames, walk.depth, walk.truncation})
        .add_frames(pthread_self());
}

void PythonFrames::release() {
    if (workspace_ != nullptr) unmap(workspace_, sizeof *workspace_);
}

}  // namespace mpisample::agent

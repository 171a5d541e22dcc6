#include "record/sampling/python_walker.hpp"

#include <fmt/format.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <new>

#include "arch/cpu.hpp"
#include "runtimes/python_stack.hpp"

namespace mpisample::record {
namespace {

namespace python = runtimes::python;

struct ModuleContents {
    bool read(std::uint64_t address, void* out, std::size_t size) const {
        for (const Elf64_Phdr& segment : module.segments) {
            if (segment.p_type != PT_LOAD || address - segment.p_vaddr >= segment.p_filesz) continue;
            const std::uint64_t offset = address - segment.p_vaddr + segment.p_offset;
            if (offset > module.bytes.size() || size > module.bytes.size() - offset) return false;
            std::memcpy(out, module.bytes.data() + offset, size);
            return true;
        }
        return false;
    }

    const KnownModule& module;
};

python::Interpreter interpreter_in(const KnownModule& module) {
    ModuleContents contents{module};
    return python::identify(contents, module.segments, 0);
}

/// The process that python::StackReader reads, for the length of one stack walk. Each page is copied only once.
class SleepingPython {
public:
    SleepingPython(pid_t tid, ModuleCatalog& catalog) : tid_(tid), catalog_(catalog) {}

    bool read(std::uint64_t address, void* out, std::size_t size) {
        for (std::size_t done = 0; done < size;) {
            const std::size_t offset = (address + done) % sizeof(Page);
            const std::size_t part = std::min(size - done, sizeof(Page) - offset);
            const Page* page = page_at(address + done - offset);
            if (page == nullptr) return false;
            std::memcpy(static_cast<char*>(out) + done, page->data() + offset, part);
            done += part;
        }
        return true;
    }

    bool read_shared(std::uint64_t address, void* out, std::size_t size) const {
        return read_memory(tid_, address, {static_cast<std::uint8_t*>(out), size}) == size;
    }

    base::PackedFrame label(format::ModuleKind kind, std::string_view name, std::string_view file, std::uint32_t line) {
        return catalog_.label_frame(kind, name, file, line);
    }

    static bool take_steps(std::int32_t /*steps*/) { return true; }

private:
    using Page = std::array<std::uint8_t, arch::smallest_page_size>;

    const Page* page_at(std::uint64_t start) {
        constexpr std::size_t most_pages = 256;
        if (pages_.size() >= most_pages) pages_.clear();
        const auto [place, is_new] = pages_.try_emplace(start);
        if (!is_new || read_memory(tid_, start, place->second) == sizeof(Page)) return &place->second;
        pages_.erase(place);
        return nullptr;
    }

    pid_t tid_;
    ModuleCatalog& catalog_;
    std::map<std::uint64_t, Page> pages_;
};

/// An address inside the thread's struct pthread, by which its Python thread state can be found: glibc keeps the head
/// of the robust futex list there. 0 if the kernel does not tell.
std::uint64_t inside_descriptor_of(pid_t tid) {
    std::uint64_t head = 0;
    std::size_t size = 0;
    return syscall(SYS_get_robust_list, tid, &head, &size) == 0 ? head : 0;
}

}  // namespace

std::string python_warning(const KnownModule& module) {
    using python::Build;
    const python::Interpreter found = interpreter_in(module);
    if (found.build == Build::no_python || found.build == Build::known) return "";
    const char* kind = found.build == Build::free_threaded ? "a free-threaded build"
                       : found.build == Build::debug       ? "a debug build"
                                                           : "an unknown version";
    return fmt::format(
        "{} is {} of Python, so its stacks have C frames only. For Python functions, use an ordinary release of "
        "CPython 3.{} to 3.{}.",
        module.description.path, kind, std::begin(python::layouts)->minor, std::rbegin(python::layouts)->minor);
}

// calloc leaves the pages untouched until they are used.
PythonWalker::PythonWalker()
    : workspace_(static_cast<python::Workspace*>(std::calloc(1, sizeof(python::Workspace))), std::free) {
    if (!workspace_) throw std::bad_alloc();
}

std::uint64_t* PythonWalker::stack_pointers() {
    return workspace_->stack_pointers.data();
}

bool PythonWalker::add_to(std::span<base::PackedFrame> frames, unwind::Walk& walk, AddressSpace& space, pid_t tid) {
    for (const base::PackedFrame frame : frames.first(walk.depth)) {
        const auto [known, is_new] = modules_.try_emplace(frame.module());
        if (is_new) known->second = interpreter_in(space.catalog()[frame.module()]);
        if (known->second.layout == nullptr) continue;
        const std::uint64_t descriptor = inside_descriptor_of(tid);
        if (descriptor == 0) return false;
        const python::Loaded loaded{known->second, frame.module(), space.bias_of(frame.module())};
        SleepingPython process(tid, space.catalog());
        python::StackReader(process, loaded, *workspace_, {frames, walk.depth, walk.truncation}).add_frames(descriptor);
        return true;
    }
    return false;
}

}  // namespace mpisample::record

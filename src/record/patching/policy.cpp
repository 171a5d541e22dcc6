#include "record/patching/policy.hpp"

#include <algorithm>
#include <initializer_list>

#include "arch/instruction.hpp"
#include "base/byte_reader.hpp"
#include "runtimes/libraries.hpp"
#include "runtimes/stack_walkers.hpp"

namespace mpisample::record::patching {
namespace {

constexpr std::string_view catch_entry = "__cxa_begin_catch";

/// A name that ends in `*` is a prefix.
bool is_named(const Function& function, std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(function.symbols, [&](std::string_view symbol) {
        return std::ranges::any_of(names, [&](std::string_view name) {
            return name.ends_with('*') ? symbol.starts_with(name.substr(0, name.size() - 1)) : symbol == name;
        });
    });
}

/// The functions of libc that must not be patched: those that the agent calls, those that run while a thread or process
/// is only half set up, and those that UCX and Open MPI patch themselves.
bool is_reserved_in_libc(const Function& function) {
    return !function.is_exported || is_named(function, {"__errno_location",
                                                        "__libc_start_main",
                                                        "__libc_early_init",
                                                        "__ctype_init",
                                                        "_dl_*",
                                                        "_exit",
                                                        "_Fork",
                                                        "brk",
                                                        "clock_gettime",
                                                        "clone",
                                                        "close",
                                                        "connect",
                                                        "dl*",
                                                        "exec*",
                                                        "fcntl",
                                                        "fexecve",
                                                        "getpid",
                                                        "gettid",
                                                        "ioctl",
                                                        "madvise",
                                                        "mmap",
                                                        "mprotect",
                                                        "mremap",
                                                        "munmap",
                                                        "prctl",
                                                        "process_vm_readv",
                                                        "pthread_setcancelstate",
                                                        "pthread_sigmask",
                                                        "sbrk",
                                                        "shmat",
                                                        "shmdt",
                                                        "sigaction",
                                                        "__libc_sigaction",
                                                        "sigaltstack",
                                                        "sigprocmask",
                                                        "syscall",
                                                        "timer_*"});
}

bool has_text_relocations(const elf::Image& image) {
    for (const Elf64_Phdr& segment : image.segments()) {
        if (segment.p_type != PT_DYNAMIC) continue;
        for (base::ByteReader entries(image.bytes_of(segment)); entries.remaining() > 0;) {
            const auto entry = entries.read<Elf64_Dyn>();
            if (entry.d_tag == DT_NULL) break;
            if (entry.d_tag == DT_TEXTREL || (entry.d_tag == DT_FLAGS && (entry.d_un.d_val & DF_TEXTREL) != 0)) {
                return true;
            }
        }
    }
    return false;
}

}  // namespace

Reason module_refusal(const elf::Image& image) {
    if (has_text_relocations(image)) return Reason::relocated_code;
    return runtimes::walks_its_stacks(image) ? Reason::walks_its_stacks : Reason::none;
}

Reason name_refusal(const Function& function, std::string_view file_name) {
    if (function.is_resolver) return Reason::indirect_function;
    if (runtimes::is_loader(file_name) || (runtimes::is_c_library(file_name) && is_reserved_in_libc(function))) {
        return Reason::used_by_tracer;
    }
    if (std::ranges::any_of(function.symbols, arch::has_special_convention) ||
        is_named(function, {"__morestack*", "mcount", "__fentry__", "_Unwind_*", "setcontext", "jump_fcontext",
                            "ontop_fcontext"})) {
        return Reason::special_convention;
    }
    return Reason::none;
}

bool may_be_used_by_agent(const Function& function, std::string_view file_name) {
    // The agent calls these only on the program's behalf, from its interposed versions of them.
    return runtimes::is_c_library(file_name) &&
           !is_named(function, {"pthread_create", "thrd_create", "posix_spawn", "posix_spawnp", "system", "popen",
                                "signal", "sysv_signal"});
}

bool begins_catch(const Function& function) {
    return std::ranges::count(function.symbols, catch_entry) != 0;
}

bool may_begin_catch(const elf::Image& image) {
    const auto is_it = [](const elf::Symbol& symbol) { return symbol.defined && symbol.name == catch_entry; };
    return std::ranges::any_of(image.symbols(SHT_DYNSYM), is_it) ||
           std::ranges::any_of(image.symbols(SHT_SYMTAB), is_it);
}

}  // namespace mpisample::record::patching

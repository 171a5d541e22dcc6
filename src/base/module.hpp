#pragma once

#include <cstdint>
#include <string>

namespace mpisample::base {

/// A module is what a frame's address belongs to, usually an ELF file. These values are stored in sample files, so add
/// new ones only at the end.
enum class ModuleKind : std::uint8_t {
    file = 0,       ///< Addresses are those of the ELF file.
    vdso = 1,       ///< The same, for the image that the kernel maps.
    kernel = 2,     ///< Addresses are the kernel's own.
    anonymous = 3,  ///< Code outside any file; addresses are the process's own.
    profiler = 4,   ///< The agent's own library. Its frames are not shown.

    // The remaining kinds are "labels": pseudo-modules that each stand for one function with a name but no machine code
    // in a file. A label's addresses are source line numbers.
    python = 5,     ///< `path` is its source file.
    generated = 6,  ///< JIT-compiled code, named by the program's perf map.
    state = 7,      ///< A state of the thread, such as `[OpenMP idle]`.
};

constexpr bool is_label(ModuleKind kind) {
    return kind >= ModuleKind::python;
}

struct Module {
    ModuleKind kind = ModuleKind::file;
    std::string path;
    std::string build_id;         ///< Lower-case hex, or empty.
    std::string content_id;       ///< What identifies the code where there is no build id.
    std::uint64_t load_bias = 0;  ///< In the first process that was seen to use it.
    std::int64_t first_seen_ns = 0;
    std::string name{};  ///< For a label, the function's name.
};

}  // namespace mpisample::base

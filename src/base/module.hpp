#pragma once

#include <cstdint>
#include <string>

namespace mpisample::base {

/// Sample files hold these numbers: add to the end only.
enum class ModuleKind : std::uint8_t {
    file = 0,       ///< Addresses are those of the ELF file.
    vdso = 1,       ///< The same, for the image that the kernel maps.
    kernel = 2,     ///< Addresses are the kernel's own.
    anonymous = 3,  ///< Code outside any file; addresses are the process's own.
    profiler = 4,   ///< One of our preloaded libraries. Its frames are not shown.

    // Labels: each is one function that has a name and no code of its own in a file. Addresses are its source lines.
    python = 5,     ///< `path` is its source file.
    generated = 6,  ///< Named by the program that generated it.
    state = 7,      ///< What a thread is in, such as `[OpenMP idle]`.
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
    std::string name{};  ///< A label's.
};

}  // namespace mpisample::base

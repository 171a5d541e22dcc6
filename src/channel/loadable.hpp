#pragma once

// Predicts whether a program can be started with the agent preloaded. If the agent were injected into one that cannot
// load it, that program would fail, print the dynamic linker's complaint, or see the agent's environment variables.
//
// Nothing here allocates or touches errno, but it opens files and needs 24 KB of stack.

#include <sys/types.h>

namespace mpisample::channel {

struct FileId {
    dev_t device = 0;
    ino_t inode = 0;
    bool operator==(const FileId&) const = default;
};

/// Zeros if there is no such file.
FileId id_of_file(const char* path);

/// Describes a program's glibc where that is not the one this process uses, as in a container.
struct OtherGlibc {
    int release = 0;              ///< The N of 2.N, or 0 if that is not known.
    bool has_own_prefix = false;  ///< It was built for its own prefix, and never loads the system's libraries.
};

/// `built_with` and `running_on` are the N of glibc 2.N: the one the agent was built with, and this process's.
bool can_load_agent(OtherGlibc other, int built_with, int running_on);

/// This process's dynamic linker. Call it early, since after a chroot its path leads to another file.
FileId own_dynamic_linker();

enum class Verdict {
    takes_agent,
    has_other_libc,  ///< It is dynamically linked, but with a C library that the agent cannot use.
    is_32_bit,
    refuses_agent,  ///< Static, set-id, for another CPU, or unreadable.
    cannot_start,
};

/// Judges the file that execve would run. For a script, that is its interpreter.
Verdict judge_program(const char* path, FileId own_linker);

/// The same for execvp. `search_path` is the value of PATH, or null.
Verdict judge_program_by_name(const char* name, const char* search_path, FileId own_linker);

}  // namespace mpisample::channel

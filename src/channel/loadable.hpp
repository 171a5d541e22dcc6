#pragma once

// Whether a program's dynamic linker will load the agent without a word. Any other program would fail, complain, or
// keep the agent's variables. Nothing here allocates or touches errno, but it opens files and needs 24 KB of stack.

#include <sys/types.h>

namespace mpisample::channel {

struct FileId {
    dev_t device = 0;
    ino_t inode = 0;
    bool operator==(const FileId&) const = default;
};

/// Zeros if there is no such file.
FileId id_of_file(const char* path);

/// A glibc that a program brings along.
struct OtherGlibc {
    int release = 0;              ///< The N of 2.N, or 0 if that is not known.
    bool has_own_prefix = false;  ///< It never takes the system's libraries.
};

/// The numbers are the releases that the agent was built with, and that this process has.
bool can_load_agent(OtherGlibc other, int built_with, int running_on);

/// This process's dynamic linker. Ask early: after a chroot its name means another file.
FileId own_dynamic_linker();

enum class Verdict {
    takes_agent,
    has_other_libc,  ///< It has a dynamic linker, but not one that fits.
    is_32_bit,
    refuses_agent,  ///< For any other reason, or that cannot be told.
    cannot_start,
};

/// For the file that execve would run.
Verdict judge_program(const char* path, FileId own_linker);

/// The same for execvp. `search_path` is the value of PATH, or null.
Verdict judge_program_by_name(const char* name, const char* search_path, FileId own_linker);

}  // namespace mpisample::channel

#pragma once

// Reads the dynamic linker's list of loaded files without calling it, and so without its locks. All of it is fit for a
// signal handler.

#include <link.h>

#include <cstdint>
#include <span>

namespace mpisample::agent {

using ProgramHeaders = std::span<const Elf64_Phdr>;

/// Whether eight bytes can be read at this address. It costs a system call.
bool is_readable(std::uintptr_t address);

/// Call it before the functions below.
void find_program();

/// Looks for glibc's quick way from an address to its file (2.35). Without it, and until then, the list is searched.
void find_loader_lookup();

/// The executable's. The list goes on through `l_next`, in the order of loading.
const link_map& program_map();

/// The file that holds this address, or else perhaps the one before it. Null if there is none, or while the list is
/// being shortened. A file that dlopen has mapped but not yet relocated counts only with `include_half_loaded`.
const link_map* link_map_near(std::uintptr_t address, bool include_half_loaded = false);

/// Whether link_map_near() gives null only because some thread is in dlclose.
bool list_is_being_shortened();

/// Empty if they are not where the file's first page would have them.
ProgramHeaders headers_of(const link_map& map);

}  // namespace mpisample::agent

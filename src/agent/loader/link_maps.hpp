#pragma once

// Reads the dynamic linker's list of loaded files directly, without taking its locks. All of it is async-signal-safe.

#include <link.h>

#include <cstdint>
#include <span>

namespace mpisample::agent {

using ProgramHeaders = std::span<const Elf64_Phdr>;

/// Whether eight bytes can be read at this address. It costs a system call.
bool is_readable(std::uintptr_t address);

/// The executable's entry. The list goes on through `l_next`, in the order of loading.
inline const link_map& program_map() {
    return *_r_debug.r_map;
}

/// glibc's _dl_find_object, which goes from an address to its file without a lock. Null before glibc 2.35.
extern void* dl_find_object;

/// The loaded file that contains this address. Without _dl_find_object it is only the nearest file below the address,
/// which the caller must check. Null if there is none, or if must_wait_for_dlclose(). `include_half_loaded` also finds
/// a file that dlopen has mapped but not yet relocated.
const link_map* link_map_near(std::uintptr_t address, bool include_half_loaded = false);

/// Whether lookups fail for now: there is no _dl_find_object, and a dlclose is changing the list.
bool must_wait_for_dlclose();

ProgramHeaders headers_of(const link_map& map);

}  // namespace mpisample::agent

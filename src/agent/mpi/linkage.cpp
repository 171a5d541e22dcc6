#include "agent/mpi/linkage.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cerrno>
#include <climits>
#include <cstring>

namespace mpisample::agent_mpi {
namespace {

/// Searches a loaded library and its dependencies.
void* find_in_library(const char* path, const char* name) {
    void* const library = path[0] != '\0' ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    if (library == nullptr) return nullptr;
    void* const found = dlsym(library, name);
    dlclose(library);
    return is_entry_point(found) ? nullptr : found;
}

/// Empty for the main program, and for an address in no file.
const char* library_at(const void* address) {
    Dl_info info;
    link_map* map = nullptr;
    return dladdr1(address, &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP) != 0 ? map->l_name : "";
}

/// The path is copied out because dlopen must not run under the lock that dl_iterate_phdr holds.
struct NthLibrary {
    unsigned to_skip;
    char path[PATH_MAX];
};

int copy_nth_path(dl_phdr_info* library, std::size_t /*size*/, void* data) {
    auto& wanted = *static_cast<NthLibrary*>(data);
    if (wanted.to_skip-- > 0) return 0;
    std::strncat(wanted.path, library->dlpi_name, sizeof wanted.path - 1);
    return 1;
}

[[gnu::noinline]] void* find_in_any_library(const char* name) {
    for (unsigned index = 0;; ++index) {
        NthLibrary library{index, ""};
        if (dl_iterate_phdr(copy_nth_path, &library) == 0) return nullptr;
        if (void* const found = find_in_library(library.path, name)) return found;
    }
}

}  // namespace

bool is_entry_point(const void* address) {
    return address >= reinterpret_cast<void*>(mpisample_mpi_entries_begin) &&
           address < reinterpret_cast<void*>(mpisample_mpi_entries_end);
}

void* find_in_scope_of(Word user, const char* name) {
    void* found = dlsym(RTLD_NEXT, name);
    if (found == nullptr) found = find_in_library(library_at(reinterpret_cast<void*>(user)), name);
    dlerror();
    return found;
}

void* find_definition(const char* name, Word user) {
    const int saved_errno = errno;
    void* found = find_in_scope_of(user, name);
    if (found == nullptr) found = find_in_any_library(name);
    if (found != nullptr) dlopen(library_at(found), RTLD_LAZY | RTLD_NOLOAD);
    dlerror();
    errno = saved_errno;
    return found;
}

}  // namespace mpisample::agent_mpi

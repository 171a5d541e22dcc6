// How the agent starts, and how it learns of each new library.
//
// glibc's crti.o gives nearly every library and program a function `_init`, which the dynamic linker runs after it has
// relocated the file and just before the file's constructors. `_init` calls `__gmon_start__` if anything defines that
// name, which exists for gprof. By defining it, the agent is called for each library at just the right time, without
// patching any code. During dlopen the calling thread holds the dynamic linker's lock, so the calls never overlap.
//
// The first such call comes before any library's constructor, so the agent starts there.
//
// Two other ways were rejected. The dynamic linker's hook for debuggers, _dl_debug_state, would also report dlclose,
// but using it means patching the dynamic linker's code, which debuggers do too and some systems forbid. LD_AUDIT slows
// every call through a PLT before glibc 2.35.

#include <unistd.h>

#include <cerrno>

#include "agent/libc/handles.hpp"
#include "agent/lifetime.hpp"
#include "agent/loader/redirections.hpp"
#include "agent/mpi/mpi.hpp"
#include "agent/openmp/entries.hpp"
#include "agent/process/next.hpp"
#include "agent/process/own_descriptors.hpp"
#include "agent/process/process.hpp"
#include "agent/process/services.hpp"
#include "agent/tracing/tracing.hpp"

extern "C" [[gnu::visibility("hidden")]] void mpisample_before_constructors();
MPISAMPLE_INTERPOSE [[gnu::alias("mpisample_before_constructors")]] void __gmon_start__();

namespace mpisample::agent {
namespace {

constinit std::atomic<bool> has_started = false;

/// How many files were loaded at start-up. They form the head of the dynamic linker's list, and are never unloaded.
constinit std::size_t files_at_start = 0;

/// `has_not_run` is true if no thread can have run any of the library's code yet.
void on_new_library(const LoadedLibrary& library, bool has_not_run) {
    if (library.holds(reinterpret_cast<std::uintptr_t>(&has_started))) return;
    forget_unloaded_libraries(library);
    mpi::on_new_library(library);
    openmp::on_new_library(library);
    tracing::patch_hooks::library_loaded(library, has_not_run);
}

bool was_loaded_at_start(const link_map& wanted) {
    const link_map* map = &program_map();
    for (std::size_t count = 0; count < files_at_start && map != nullptr; ++count, map = map->l_next) {
        if (map == &wanted) return true;
    }
    return false;
}

/// A program that is built with -pg defines its own `__gmon_start__`, which takes precedence over ours. It has done its
/// work by the time any dlopen can happen, so its symbol is redirected to ours for the libraries that come later.
void take_over_from_gprof(const LoadedLibrary& program) {
    program.for_each_definition("__gmon_start__", [&](const Elf64_Sym& symbol) {
        LibraryEditor(program).move(symbol, reinterpret_cast<std::uintptr_t>(mpisample_before_constructors));
    });
}

/// This is also a constructor, since in a program that is built with -pg no `_init` calls us at start-up.
[[gnu::constructor]] void start_agent() {
    // A library that does not depend on libc can be initialised before libc, which sets `environ`.
    if (environ == nullptr || has_started.exchange(true)) return;
    const int saved_errno = errno;
    next();
    if (connect()) {
        watch_process();
        take_over_libcs_names();
        hooks::process_started();
        mpi::read_settings();
        for (const link_map* map = &program_map(); map != nullptr; map = map->l_next) ++files_at_start;
        const bool has_not_run = is_only_thread();
        for (const link_map* map = &program_map(); map != nullptr; map = map->l_next)
            on_new_library(LoadedLibrary(*map), has_not_run);
        take_over_from_gprof(LoadedLibrary(program_map()));
    }
    errno = saved_errno;
}

}  // namespace

extern "C" void mpisample_before_constructors() {
    if (!has_started) return start_agent();
    if (!this_process.is_recording()) return;
    const link_map* const map = link_map_near(reinterpret_cast<std::uintptr_t>(__builtin_return_address(0)), true);
    if (map == nullptr || was_loaded_at_start(*map)) return;
    const int saved_errno = errno;
    on_new_library(LoadedLibrary(*map), true);
    errno = saved_errno;
}

void hooks::jumping_to(std::uintptr_t stack_pointer) {
    tracing::patch_hooks::jumping_to(stack_pointer);
    mpi::end_call_below(stack_pointer);
}

}  // namespace mpisample::agent

#include "agent/libc/handles.hpp"

#include "agent/loader/library_editor.hpp"
#include "agent/process/next.hpp"

namespace mpisample::agent {
namespace {

template <typename Function>
void take_over(const LoadedLibrary& agent, std::string_view name, Function* next_function) {
    const auto address = reinterpret_cast<std::uintptr_t>(next_function);
    const link_map* const map = link_map_near(address);
    if (map == nullptr) return;
    // If a later library defines the name too, the next function is another tool's wrapper, not libc's. That tool may
    // still look the name up, and would then call us in an endless loop.
    for (const link_map* later = map->l_next; later != nullptr; later = later->l_next) {
        if (LoadedLibrary(*later).defines(name)) return;
    }
    const LoadedLibrary libc(*map);
    LibraryEditor editor(libc);
    libc.for_each_definition(name, [&](const Elf64_Sym& symbol) {
        if (libc.address_of(symbol) == address) editor.move(symbol, agent.find(name));
    });
}

}  // namespace

void take_over_libcs_names() {
    const LoadedLibrary agent(*link_map_near(reinterpret_cast<std::uintptr_t>(take_over_libcs_names)));
    take_over(agent, "dladdr", next().dladdr);
    take_over(agent, "dladdr1", next().dladdr1);
    take_over(agent, "prctl", next().prctl);
    take_over(agent, "syscall", next().syscall);
}

}  // namespace mpisample::agent

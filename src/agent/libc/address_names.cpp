// Interposes dladdr, so that it answers as if no function were redirected (see loader/redirections.hpp). Programs use
// it to find the file of their MPI library, and to name the frames of a backtrace.

#include <dlfcn.h>

#include "agent/loader/redirections.hpp"
#include "agent/process/next.hpp"

namespace mpisample::agent {
namespace {

/// `ask(address)` calls libc's function, which fills in `info`.
template <typename Ask>
int name_address(const void* address, Dl_info* info, const Elf64_Sym** symbol, Ask ask) {
    const Redirection* const redirection = find_redirection(reinterpret_cast<std::uintptr_t>(address));
    if (redirection == nullptr) return ask(address);
    const int found = ask(redirection->target);
    if (found == 0) return found;
    info->dli_sname = redirection->library->name_of(*redirection->symbol);
    // A backtrace prints its address minus dli_saddr, so for an address in a stub that must be the stub's start.
    const bool is_stub = reinterpret_cast<std::uintptr_t>(address) - stub_of(*redirection) < REDIRECTION_STUB_SIZE;
    info->dli_saddr = is_stub ? reinterpret_cast<void*>(stub_of(*redirection)) : redirection->target;
    if (symbol != nullptr) *symbol = redirection->symbol;
    return found;
}

}  // namespace

MPISAMPLE_INTERPOSE int dladdr(const void* address, Dl_info* info) noexcept {
    return name_address(address, info, nullptr, [&](const void* place) { return next().dladdr(place, info); });
}

MPISAMPLE_INTERPOSE int dladdr1(const void* address, Dl_info* info, void** extra, int flags) noexcept {
    auto* const symbol =
        flags == RTLD_DL_SYMENT ? const_cast<const Elf64_Sym**>(reinterpret_cast<Elf64_Sym**>(extra)) : nullptr;
    return name_address(address, info, symbol,
                        [&](const void* place) { return next().dladdr1(place, info, extra, flags); });
}

}  // namespace mpisample::agent

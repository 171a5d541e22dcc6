#include "agent/loader/redirections.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/hash.hpp"

extern "C" {
constinit mpisample::agent::Redirection mpisample_redirections[REDIRECTION_COUNT] = {};
}

namespace mpisample::agent {
namespace {

// These tables need no lock: only a thread that is loading a library changes them, under the dynamic linker's lock.
struct RedirectedLibrary {
    LoadedLibrary library;
    void (*on_unload)(std::size_t) = nullptr;
    bool is_in_use = false;
};
constinit std::array<RedirectedLibrary, most_redirected_libraries> redirected_libraries{};
constinit std::atomic<std::size_t> stubs_ever_used = 0;

/// A hash table that lets the aliases of a function find its stub. An entry is a stub's index + 1, or 0 if free.
constinit std::array<std::uint16_t, 2 * REDIRECTION_COUNT> stubs_by_target{};

std::span<Redirection> redirections_ever_used() {
    return {mpisample_redirections, stubs_ever_used.load()};
}

const Redirection* redirection_of_stub(std::uintptr_t address) {
    const std::uintptr_t offset = address - reinterpret_cast<std::uintptr_t>(mpisample_redirection_stubs);
    const std::size_t number = offset / REDIRECTION_STUB_SIZE;
    return number < REDIRECTION_COUNT && mpisample_redirections[number].entry != nullptr
               ? &mpisample_redirections[number]
               : nullptr;
}

/// The entry of `stubs_by_target` that has a redirection like this one, or else a free one.
std::uint16_t& entry_for(const Redirection& wanted) {
    for (std::size_t place = base::stable_hash(&wanted.target, sizeof wanted.target) >> 32;; ++place) {
        std::uint16_t& entry = stubs_by_target[place % stubs_by_target.size()];
        if (entry == 0) return entry;
        const Redirection& known = mpisample_redirections[entry - 1];
        if (known.target == wanted.target && known.entry == wanted.entry && known.handler == wanted.handler &&
            known.data == wanted.data) {
            return entry;
        }
    }
}

}  // namespace

Redirector::Redirector(const LoadedLibrary& library, void (*on_unload)(std::size_t))
    : library_(library),
      editor_(library),
      number_(std::ranges::find(redirected_libraries, false, &RedirectedLibrary::is_in_use) -
              redirected_libraries.begin()) {
    if (*this) redirected_libraries[number_] = {library, on_unload, true};
}

Redirector::~Redirector() {
    if (!*this) return;
    redirected_libraries[number_].is_in_use = has_changed_;
    if (!has_changed_) return;
    for (const link_map* map = &program_map(); map != nullptr; map = map->l_next)
        update_references(LoadedLibrary(*map));
}

void Redirector::redirect(const Elf64_Sym& symbol, Redirection redirection) {
    const std::uintptr_t target = library_.address_of(symbol);
    if (!*this || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF || !library_.holds(target))
        return;
    redirection.target = reinterpret_cast<void*>(target);
    redirection.symbol = &symbol;
    redirection.library = &redirected_libraries[number_].library;
    if (!std::exchange(has_changed_, true)) stubs_by_target = {};
    std::uint16_t& entry = entry_for(redirection);
    if (entry == 0) {
        while (next_stub_ < REDIRECTION_COUNT && mpisample_redirections[next_stub_].entry != nullptr) ++next_stub_;
        if (next_stub_ == REDIRECTION_COUNT) return;
        mpisample_redirections[next_stub_] = redirection;
        entry = static_cast<std::uint16_t>(++next_stub_);
        stubs_ever_used = std::max(stubs_ever_used.load(), next_stub_);
    }
    editor_.move(symbol, stub_of(mpisample_redirections[entry - 1]));
}

/// Rewrites the GOT entries and data pointers of `user` that the dynamic linker has already bound to a redirected
/// function. That takes one read per relocation, which is little beside the symbol lookup that binding it has cost.
void Redirector::update_references(const LoadedLibrary& user) const {
    LibraryEditor editor(user);
    user.for_each_reference([&](const std::uintptr_t& word, const Elf64_Sym& reference) {
        if (!library_.holds(word)) return;
        library_.for_each_definition(user.name_of(reference), [&](const Elf64_Sym& definition) {
            const Redirection* const redirection = redirection_of_stub(library_.address_of(definition));
            if (redirection != nullptr && word == reinterpret_cast<std::uintptr_t>(redirection->target))
                editor.write(word, stub_of(*redirection));
        });
    });
}

void forget_unloaded_libraries(const LoadedLibrary& newcomer) {
    for (RedirectedLibrary& known : redirected_libraries) {
        if (!known.is_in_use || !known.library.is_gone(newcomer)) continue;
        for (Redirection& redirection : redirections_ever_used()) {
            if (redirection.library == &known.library) redirection = {};
        }
        if (known.on_unload != nullptr) known.on_unload(&known - redirected_libraries.data());
        known.is_in_use = false;
    }
}

const Redirection* find_redirection(std::uintptr_t address) {
    if (const Redirection* const found = redirection_of_stub(address)) return found;
    const auto holds_it = [&](const RedirectedLibrary& known) {
        return known.is_in_use && known.library.spans(address) && known.library.is_still_loaded();
    };
    const auto known = std::ranges::find_if(redirected_libraries, holds_it);
    if (known == redirected_libraries.end()) return nullptr;
    for (const Redirection& redirection : redirections_ever_used()) {
        const std::uintptr_t offset = address - reinterpret_cast<std::uintptr_t>(redirection.target);
        if (redirection.library == &known->library && offset < redirection.symbol->st_size) return &redirection;
    }
    return nullptr;
}

std::uintptr_t stub_of(const Redirection& redirection) {
    return reinterpret_cast<std::uintptr_t>(mpisample_redirection_stubs) +
           (&redirection - mpisample_redirections) * REDIRECTION_STUB_SIZE;
}

}  // namespace mpisample::agent

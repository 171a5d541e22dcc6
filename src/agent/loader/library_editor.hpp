#pragma once

#include <cstdint>

#include "agent/loader/loaded_library.hpp"

namespace mpisample::agent {

/// Writes to a loaded library's symbol table and GOT, which are mostly read-only. Each page is made writable for the
/// write, and its protection is restored afterwards.
class LibraryEditor {
public:
    explicit LibraryEditor(const LoadedLibrary& library) : library_(library) {}
    LibraryEditor(const LibraryEditor&) = delete;
    LibraryEditor& operator=(const LibraryEditor&) = delete;
    ~LibraryEditor() { close_page(); }

    /// Returns false if the page cannot be made writable.
    bool write(const std::uint64_t& word, std::uint64_t value);

    /// Changes the symbol's value, so that from now on the dynamic linker resolves it to `address`.
    bool move(const Elf64_Sym& symbol, std::uintptr_t address) {
        return write(symbol.st_value, address - library_.bias());
    }

private:
    bool open_page(std::uintptr_t address);
    void close_page();

    const LoadedLibrary& library_;
    std::uintptr_t page_ = 0;  ///< The page that is writable at present.
    int protection_ = 0;       ///< The protection to restore, or 0 if the page was writable anyway.
};

}  // namespace mpisample::agent

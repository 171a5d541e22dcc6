#pragma once

#include <cstdint>

#include "agent/loader/loaded_library.hpp"

namespace mpisample::agent {

/// Changes words of a loaded library's tables, which are mostly read-only. Each page gets its protection back.
class LibraryEditor {
public:
    explicit LibraryEditor(const LoadedLibrary& library) : library_(library) {}
    LibraryEditor(const LibraryEditor&) = delete;
    LibraryEditor& operator=(const LibraryEditor&) = delete;
    ~LibraryEditor() { close_page(); }

    /// False if the system forbids it.
    bool write(const std::uint64_t& word, std::uint64_t value);

    /// From now on the dynamic linker finds this symbol at that address.
    bool move(const Elf64_Sym& symbol, std::uintptr_t address) {
        return write(symbol.st_value, address - library_.bias());
    }

private:
    bool open_page(std::uintptr_t address);
    void close_page();

    const LoadedLibrary& library_;
    std::uintptr_t page_ = 0;  ///< The one that is writable at present.
    int protection_ = 0;       ///< What to give it back, or 0 if it was writable anyway.
};

}  // namespace mpisample::agent

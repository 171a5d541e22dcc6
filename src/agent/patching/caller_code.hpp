#pragma once

#include <cstdint>
#include <span>

#include "agent/loader/loaded_library.hpp"
#include "unwind/tables.hpp"

namespace mpisample::agent::patching {

/// What kind of code a call came from.
enum class Caller {
    generated,             ///< It lies in no ELF file.
    without_unwind_rules,  ///< Assembly, a runtime's own compiler, or -fno-asynchronous-unwind-tables.
    ordinary,
};

/// The code of one loaded module.
class CallerCode {
public:
    CallerCode() = default;
    explicit CallerCode(const LoadedLibrary& module);

    bool holds(std::uintptr_t address) const { return address >= begin_ && address < end_; }

    /// Like unwind::find_fde(), which cannot be used here: it needs the vector registers, and more stack than a patched
    /// function may have left.
    bool has_unwind_rules(std::uintptr_t address) const;

private:
    std::uintptr_t begin_ = 0;
    std::uintptr_t end_ = 0;
    std::uintptr_t index_base_ = 0;
    std::span<const unwind::IndexEntry> index_;
};

}  // namespace mpisample::agent::patching

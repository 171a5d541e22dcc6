#pragma once

// Recognises CPython and its version by its exported symbols, which survive stripping.

#include <elf.h>

#include <algorithm>
#include <span>
#include <string_view>

#include "runtimes/python_layouts.hpp"
#include "runtimes/python_memory.hpp"

namespace mpisample::runtimes::python {

enum class Build : std::uint8_t { no_python, known, unknown_version, free_threaded, debug };

/// Addresses are those of its file.
struct Interpreter {
    Build build = Build::no_python;
    std::uint8_t minor = 0;          ///< 0 if it is not known.
    const Layout* layout = nullptr;  ///< Only for a known build.
    std::uint64_t runtime = 0, code_type = 0, evaluation = 0, evaluation_size = 0;
};

/// Finds symbols through DT_GNU_HASH.
template <class Memory>
class Exports {
public:
    Exports(Memory& memory, std::span<const Elf64_Phdr> segments, std::uint64_t bias) : fields_(memory) {
        const auto dynamic = std::ranges::find(segments, Elf64_Word{PT_DYNAMIC}, &Elf64_Phdr::p_type);
        if (dynamic == segments.end()) return;
        for (std::uint64_t offset = 0; offset < dynamic->p_memsz; offset += sizeof(Elf64_Dyn)) {
            const auto entry = fields_.template get<Elf64_Dyn>(bias + dynamic->p_vaddr + offset);
            if (entry.d_tag == DT_NULL) break;
            // glibc relocates these pointers unless the section is read-only.
            const std::uint64_t address = entry.d_un.d_ptr + (entry.d_un.d_ptr < bias ? bias : 0);
            if (entry.d_tag == DT_GNU_HASH) table_ = address;
            if (entry.d_tag == DT_SYMTAB) symbols_ = address;
            if (entry.d_tag == DT_STRTAB) names_ = address;
        }
    }

    /// All zeros if the module does not define it.
    Elf64_Sym find(std::string_view name) {
        constexpr std::uint64_t longest_chain = 4096;
        if (table_ == 0 || word(table_) == 0) return {};
        std::uint32_t hash = 5381;
        for (const char letter : name) hash = hash * 33 + static_cast<std::uint8_t>(letter);
        const std::uint64_t bucket_count = std::max<std::uint64_t>(word(table_), 1), unhashed = word(table_ + 4);
        const std::uint64_t buckets = table_ + 16 + 8 * word(table_ + 8);
        const std::uint64_t first = word(buckets + 4 * (hash % bucket_count));
        for (std::uint64_t i = first; first != 0 && i < first + longest_chain && fields_.ok(); ++i) {
            const std::uint64_t link = word(buckets + 4 * (bucket_count + i - unhashed));
            if ((link | 1) == (hash | 1)) {
                const auto symbol = fields_.template get<Elf64_Sym>(symbols_ + i * sizeof(Elf64_Sym));
                if (symbol.st_shndx != SHN_UNDEF && is_at(names_ + symbol.st_name, name)) return symbol;
            }
            if ((link & 1) != 0) break;
        }
        return {};
    }

    bool has(std::string_view name) { return find(name).st_value != 0; }

private:
    std::uint64_t word(std::uint64_t address) { return fields_.template get<std::uint32_t>(address); }

    bool is_at(std::uint64_t address, std::string_view name) {
        for (const char letter : name) {
            if (fields_.template get<char>(address++) != letter) return false;
        }
        return fields_.template get<char>(address) == 0;
    }

    Fields<Memory> fields_;
    std::uint64_t table_ = 0, symbols_ = 0, names_ = 0;
};

/// Whether the module with these segments is a Python interpreter, and which.
template <class Memory>
Interpreter identify(Memory& memory, std::span<const Elf64_Phdr> segments, std::uint64_t bias) {
    Exports<Memory> exports(memory, segments, bias);
    if (!exports.has("PyEval_EvalFrameEx")) return {};
    const Elf64_Sym evaluation = exports.find("_PyEval_EvalFrameDefault");
    Interpreter found{.build = Build::unknown_version,
                      .runtime = exports.find("_PyRuntime").st_value,
                      .code_type = exports.find("PyCode_Type").st_value,
                      .evaluation = evaluation.st_value,
                      .evaluation_size = evaluation.st_size};
    if (const std::uint64_t place = exports.find("Py_Version").st_value; place != 0) {
        // PY_VERSION_HEX. Structures still change before the first release candidate.
        const auto version = Fields<Memory>(memory).template get<std::uint32_t>(bias + place);
        if (version >> 24 == 3) found.minor = static_cast<std::uint8_t>(version >> 16);
        if ((version & 0xf0) < 0xc0) return found;
    } else if (exports.has("PyFrame_GetCode")) {
        found.minor = exports.has("PyIter_Send") ? 10 : 9;
    }
    const Layout* layout = std::ranges::find(layouts, found.minor, &Layout::minor);
    if (exports.has("_Py_DecRefShared")) {
        found.build = Build::free_threaded;
    } else if (exports.has("_Py_NegativeRefcount") || exports.has("PyModule_Create2TraceRefs")) {
        found.build = Build::debug;
    } else if (layout != std::end(layouts) && found.runtime != 0 && found.code_type != 0 && found.evaluation != 0) {
        found.build = Build::known;
        found.layout = layout;
    }
    return found;
}

}  // namespace mpisample::runtimes::python

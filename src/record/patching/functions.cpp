#include "record/patching/functions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/display_name.hpp"

namespace mpisample::record::patching {
namespace {

using FunctionsByAddress = std::map<std::uint64_t, Function>;

void add_symbols(const elf::Image& image, std::uint32_t table, FunctionsByAddress& found) {
    for (const elf::Symbol& symbol : image.symbols(table)) {
        if (!symbol.defined || (symbol.type != STT_FUNC && symbol.type != STT_GNU_IFUNC)) continue;
        Function& function = found[symbol.address];
        function.end = std::max(function.end, symbol.address + symbol.size);
        function.is_exported |= table == SHT_DYNSYM;
        function.is_resolver |= symbol.type == STT_GNU_IFUNC;
        const std::string_view name = symbol.name.substr(0, symbol.name.find('@'));
        if (!name.empty() && std::ranges::count(function.symbols, name) == 0) function.symbols.push_back(name);
    }
}

bool is_in_code_segment(const elf::Image& image, const Function& function) {
    return std::ranges::any_of(image.segments(), [&](const Elf64_Phdr& segment) {
        return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 && function.begin >= segment.p_vaddr &&
               function.end - segment.p_vaddr <= image.bytes_of(segment).size();
    });
}

bool is_in_plt(const elf::Image& image, std::uint64_t address) {
    return std::ranges::any_of(image.sections(), [&](const elf::Section& section) {
        return address - section.header.sh_addr < section.header.sh_size &&
               (section.name.starts_with(".plt") || section.name == ".iplt");
    });
}

/// `solve` for the clone `solve.constprop.0`, which is called in its place. The dot before a Fortran submodule stays.
std::string_view without_clone_suffix(std::string_view symbol) {
    const std::size_t module_mark = symbol.starts_with("__") ? symbol.find("_MOD_") : std::string_view::npos;
    return symbol.substr(0, symbol.find('.', module_mark == std::string_view::npos ? 1 : module_mark));
}

}  // namespace

std::vector<Function> list_functions(const elf::Image& image, const unwind::FrameTables* tables) {
    FunctionsByAddress found;
    for (std::size_t i = 0; tables != nullptr && i < unwind::fde_count(*tables); ++i) {
        const auto fde = unwind::fde_at(*tables, i);
        if (fde && fde->end > fde->begin) found[fde->begin].end = fde->end;
    }
    add_symbols(image, SHT_DYNSYM, found);
    add_symbols(image, SHT_SYMTAB, found);

    std::vector<Function> functions;
    for (auto& [begin, function] : found) {
        function.begin = begin;
        if (!functions.empty() && functions.back().end > begin) {
            function.end = std::max(function.end, functions.back().end);
            functions.back().end = begin;
        }
        if (function.end > begin && is_in_code_segment(image, function) && !is_in_plt(image, begin)) {
            functions.push_back(std::move(function));
        }
    }
    return functions;
}

std::vector<std::string> names_of(const Function& function, std::string_view file_name) {
    if (function.symbols.empty()) return {fmt::format("{}+{:#x}", file_name, function.begin)};
    std::vector<std::string> names;
    const auto add = [&](std::string name) {
        if (std::ranges::count(names, name) == 0) names.push_back(std::move(name));
    };
    for (const std::string_view symbol : function.symbols) {
        add(std::string(symbol));
        // `f.part.0` is called by `f`, so under the name `f` one call would be counted twice.
        if (symbol.find(".part.") != std::string_view::npos) continue;
        const std::string_view plain = without_clone_suffix(symbol);
        add(std::string(plain));
        add(base::display_name(plain));
        if (plain != symbol) add(base::display_name(symbol));
    }
    return names;
}

bool is_cold_part(const Function& function) {
    return std::ranges::any_of(function.symbols, [](std::string_view symbol) {
        return symbol.ends_with(".cold") || symbol.find(".cold.") != std::string_view::npos;
    });
}

std::size_t function_holding(const std::vector<Function>& functions, std::uint64_t address) {
    const auto after = std::ranges::upper_bound(functions, address, {}, &Function::begin);
    if (after == functions.begin() || address >= std::prev(after)->end) return functions.size();
    return after - functions.begin() - 1;
}

}  // namespace mpisample::record::patching

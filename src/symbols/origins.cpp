// Finds the source file of each file-local function without DWARF, so that two static functions of one name can be told
// apart. In a symbol table, each source file's local symbols follow one of type STT_FILE with that file's name (System
// V ABI, "Symbol Table"). The compiler's clones of a function, such as `solve.cold`, are local even if the function is
// not, so they take the origin of the function itself.

#include "symbols/origins.hpp"

#include <map>
#include <set>

#include "symbols/spelling.hpp"

namespace mpisample::symbols {
namespace {

struct PlacedSymbol {
    std::string_view name, file;
    std::uint64_t address = 0, unit = 0;  ///< The unit is 0 for a symbol that is not local to a file.
};

std::string_view stem_of(std::string_view name) {
    return name.starts_with('.') ? name : name.substr(0, name.find('.'));
}

/// The copies of a template are one function, whether or not the linker has made them local.
bool can_be_file_local(std::string_view name) {
    return !is_mangled(name) || name.starts_with("_ZL") || name.find("_GLOBAL__N_") != std::string_view::npos;
}

Origin origin_of(const PlacedSymbol& own, std::span<const PlacedSymbol> namesakes) {
    const std::string_view stem = stem_of(own.name), suffix = own.name.substr(stem.size());
    // gfortran gives contained procedures a numeric suffix. Each is a function of its own.
    if (own.unit != 0 && !suffix.empty() && suffix.find_first_not_of(".0123456789") == std::string_view::npos)
        return {std::string(own.file), 0, own.address};
    const bool is_part = suffix.starts_with(".cold") || suffix.starts_with(".part");
    const PlacedSymbol* whole = &own;
    for (const PlacedSymbol& other : namesakes) {
        if (other.name != stem) continue;
        if (other.unit == own.unit) return {std::string(own.file), 0, own.unit};
        if (other.unit == 0 || is_part) whole = &other;
    }
    return {std::string(whole->file), 0, whole->unit};
}

}  // namespace

std::vector<std::uint64_t> find_origins(const ModuleFiles& files, std::span<Function> functions) {
    const elf::File* const file = files.with_section(".symtab");
    if (file == nullptr) return {};
    std::set<std::uint64_t> starts;
    for (const Function& function : functions) starts.insert(function.start);
    std::vector<PlacedSymbol> all;
    std::map<std::uint64_t, PlacedSymbol> wanted;
    std::map<std::string_view, std::vector<PlacedSymbol>> by_stem;
    std::string_view source;
    std::uint64_t unit = 0;
    for (const elf::Symbol& symbol : file->image.symbols(SHT_SYMTAB)) {
        if (symbol.type == STT_FILE) source = symbol.name, ++unit;
        if (symbol.type != STT_FUNC || !symbol.defined || !can_be_file_local(symbol.name)) continue;
        const bool is_local = symbol.binding == STB_LOCAL && !source.empty();
        all.push_back({symbol.name, is_local ? source : "", symbol.address, is_local ? unit : 0});
        if (!starts.contains(symbol.address)) continue;
        wanted[symbol.address] = all.back();  // Global symbols come last in the table, so a global alias wins.
        by_stem[stem_of(symbol.name)];
    }
    for (const PlacedSymbol& symbol : all) {
        if (const auto found = by_stem.find(stem_of(symbol.name)); found != by_stem.end())
            found->second.push_back(symbol);
    }
    std::map<std::uint64_t, Origin> origins;
    std::set<std::uint64_t> others;
    for (const auto& [address, own] : wanted) {
        const std::span<const PlacedSymbol> namesakes = by_stem[stem_of(own.name)];
        const Origin& origin = origins[address] = origin_of(own, namesakes);
        // A static function in a header has a copy in each file, and naming one reads that file's DWARF.
        constexpr std::size_t most_namesakes = 16;
        for (const PlacedSymbol& other : namesakes.first(std::min(namesakes.size(), most_namesakes))) {
            if (!starts.contains(other.address) && origin_of(other, namesakes).unit != origin.unit)
                others.insert(other.address);
        }
    }
    for (Function& function : functions) {
        if (const auto found = origins.find(function.start); found != origins.end()) function.origin = found->second;
    }
    return {others.begin(), others.end()};
}

}  // namespace mpisample::symbols

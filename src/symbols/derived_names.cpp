#include "derived_names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "mpisample/elf/references.hpp"
#include "mpisample/symbols/spelling.hpp"
#include "name_guesser.hpp"

namespace mpisample::symbols {
namespace {

/// The nameless functions by their start. An entry's name is empty until one is found.
using Wanted = std::map<std::uint64_t, Function>;

bool lacks_name(const Function& function) {
    return !function.named() && function.end != 0;
}

void give_name(Function& function, std::string name, NameKind kind) {
    function.name = std::move(name);
    function.kind = kind;
}

const elf::Symbol* export_holding(const std::vector<elf::Symbol>& exports, std::uint8_t type, std::uint64_t place) {
    const elf::Symbol* best = nullptr;
    for (const elf::Symbol& symbol : exports)
        if (place - symbol.address < symbol.size && symbol.defined && symbol.type == type &&
            (best == nullptr || is_better_alias(symbol.name, best->name)))
            best = &symbol;
    return best;
}

/// Each pointer in a shared library's data has a relocation, so those list all tables of functions.
void name_by_exported_objects(const elf::Image& image, const std::vector<elf::Symbol>& exports, Wanted& wanted) {
    for (const elf::Relocation& relocation : image.relocations()) {
        if (relocation.type != R_X86_64_RELATIVE) continue;
        const auto found = wanted.find(static_cast<std::uint64_t>(relocation.addend));
        if (found == wanted.end() || found->second.named()) continue;
        if (const elf::Symbol* object = export_holding(exports, STT_OBJECT, relocation.place))
            give_name(found->second,
                      fmt::format("{}+{:#x}", display_name(object->name), relocation.place - object->address),
                      NameKind::derived);
    }
}

/// An indirect function's symbol covers a resolver, which takes the address of each implementation: glibc's `memcpy`.
void name_by_resolvers(std::span<const elf::Reference> references, std::vector<elf::Symbol> exports, Wanted& wanted) {
    std::erase_if(exports, [](const elf::Symbol& symbol) { return !symbol.defined || symbol.type != STT_GNU_IFUNC; });
    std::ranges::sort(exports, is_better_alias, &elf::Symbol::name);
    for (const elf::Symbol& resolver : exports) {
        for (auto at = std::ranges::lower_bound(references, resolver.address, {}, &elf::Reference::site);
             at != references.end() && at->site - resolver.address < resolver.size; ++at) {
            const auto found = wanted.find(at->target);
            if (found != wanted.end() && !found->second.named())
                give_name(found->second, display_name(resolver.name), NameKind::derived);
        }
    }
}

/// The function that does an exported function's work stands in its place on the stack, as in many kernels' vDSO.
void name_by_jumps(std::span<const elf::Reference> references, const std::vector<elf::Symbol>& exports,
                   Wanted& wanted) {
    std::map<std::uint64_t, std::vector<std::uint64_t>> sites_by_target;
    for (const elf::Reference& reference : references)
        if (reference.referent == elf::Referent::jump) sites_by_target[reference.target].push_back(reference.site);
    for (auto& [start, function] : wanted) {
        const auto sites = sites_by_target.find(start);
        if (function.named() || sites == sites_by_target.end()) continue;
        if (sites->second.front() != sites->second.back()) continue;  // It does the work of several.
        if (const elf::Symbol* jumper = export_holding(exports, STT_FUNC, sites->second.front()))
            give_name(function, display_name(jumper->name), NameKind::guess);
    }
}

std::vector<elf::Reference> references_of(const ModuleFiles& files) {
    if (const elf::File* kept = files.with_section(elf::references_section))
        return elf::decode_references(kept->image.section(elf::references_section)->bytes);
    const elf::File* binary = files.with_section(".text");
    return binary != nullptr ? elf::scan_references(binary->image) : std::vector<elf::Reference>{};
}

void name_by_code(const ModuleFiles& files, const std::vector<elf::Symbol>& dynamic_symbols, Wanted& wanted) {
    const elf::File* const with_ranges = files.with_section(".eh_frame");
    if (with_ranges == nullptr || std::ranges::all_of(wanted, [](const auto& entry) { return entry.second.named(); }))
        return;
    const std::vector<elf::Reference> references = references_of(files);
    name_by_resolvers(references, dynamic_symbols, wanted);

    const NameGuesser guesser(references, elf::function_ranges(with_ranges->image), dynamic_symbols);
    for (auto& [start, function] : wanted) {
        const std::string_view guess = function.named() ? "" : guesser.guess({start, function.end});
        if (!guess.empty()) give_name(function, std::string(guess), NameKind::guess);
    }
    name_by_jumps(references, dynamic_symbols, wanted);
}

}  // namespace

void derive_names(const ModuleFiles& files, std::span<Function> functions) {
    Wanted wanted;
    for (const Function& function : functions)
        if (lacks_name(function)) wanted.emplace(function.start, function);
    if (wanted.empty()) return;

    std::vector<elf::Symbol> dynamic_symbols;
    if (const elf::File* file = files.with_section(".dynsym")) {
        dynamic_symbols = file->image.symbols(SHT_DYNSYM);
        name_by_exported_objects(file->image, dynamic_symbols, wanted);
    }
    name_by_code(files, dynamic_symbols, wanted);

    for (Function& function : functions)
        if (lacks_name(function)) function = wanted.at(function.start);
}

}  // namespace mpisample::symbols

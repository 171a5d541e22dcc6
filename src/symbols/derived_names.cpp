#include "symbols/derived_names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "elf/references.hpp"
#include "symbols/name_guesser.hpp"
#include "symbols/spelling.hpp"

namespace mpisample::symbols {
namespace {

bool lacks_name(const Function& function) {
    return !function.named() && function.end != 0;
}

std::string field_name(const elf::Symbol& object, std::uint64_t offset) {
    return fmt::format("{}+{:#x}", display_name(object.name), offset);
}

std::vector<elf::Reference> references_of(const ModuleFiles& files) {
    if (const elf::File* kept = files.with_section(elf::references_section))
        return elf::decode_references(kept->image.section(elf::references_section)->bytes);
    const elf::File* binary = files.with_section(".text");
    return binary != nullptr ? elf::scan_references(binary->image) : std::vector<elf::Reference>{};
}

/// Tries the sources from the surest to the weakest. A function keeps the first name that it gets.
class Deriver {
public:
    explicit Deriver(std::map<std::uint64_t, Function>& by_start) : by_start_(by_start) {}

    void derive_from(const ModuleFiles& files) {
        if (const elf::File* file = files.with_section(".dynsym")) {
            symbols_ = file->image.symbols(SHT_DYNSYM);
            relocations_ = file->image.relocations();
        }
        by_exported_objects();
        const elf::File* const with_ranges = files.with_section(".eh_frame");
        if (with_ranges == nullptr || std::ranges::all_of(by_start_, [](auto& entry) { return entry.second.named(); }))
            return;
        references_ = references_of(files);
        by_entry_point();
        by_resolvers();
        by_strings(with_ranges->image);
        by_stores();
        by_jumps();
        by_fortran_files();
    }

private:
    Function* nameless_at(std::uint64_t start) {
        const auto found = by_start_.find(start);
        return found == by_start_.end() || found->second.named() ? nullptr : &found->second;
    }

    static void name(Function& function, std::string text, NameKind kind) {
        if (text.empty()) return;
        function.name = std::move(text);
        function.kind = kind;
    }

    const elf::Symbol* export_holding(std::uint64_t address, std::uint8_t type) const {
        const elf::Symbol* best = nullptr;
        for (const elf::Symbol& symbol : symbols_)
            if (address - symbol.address < symbol.size && symbol.defined && symbol.type == type &&
                (best == nullptr || is_better_alias(symbol.name, best->name)))
                best = &symbol;
        return best;
    }

    std::string field_at(std::uint64_t address) const {
        const elf::Symbol* const object = export_holding(address, STT_OBJECT);
        return object != nullptr ? field_name(*object, address - object->address) : "";
    }

    std::string field_at(const elf::Destination& destination) const {
        if (!destination.through_slot) return field_at(destination.address + destination.offset);
        const auto slot = std::ranges::find(relocations_, destination.address, &elf::Relocation::place);
        if (slot == relocations_.end() || slot->kind != arch::RelocationKind::global_data ||
            slot->symbol >= symbols_.size())
            return "";
        return field_name(symbols_[slot->symbol], destination.offset);
    }

    /// Each pointer in a shared library's data has a relocation, so those list all tables of functions.
    void by_exported_objects() {
        for (const elf::Relocation& relocation : relocations_) {
            Function* const function = nameless_at(static_cast<std::uint64_t>(relocation.addend));
            if (function != nullptr && relocation.kind == arch::RelocationKind::relative)
                name(*function, field_at(relocation.place), NameKind::derived);
        }
    }

    void by_entry_point() {
        const auto reference = std::ranges::find(references_, elf::Referent::main, &elf::Reference::referent);
        if (reference == references_.end()) return;
        for (const auto& [start, text] : {std::pair(reference->site, "_start"), std::pair(reference->target, "main")}) {
            if (Function* const function = nameless_at(start)) name(*function, text, NameKind::symbol);
        }
    }

    /// Fortran has no `__func__`, but its statements of I/O and its checks name their source file.
    void by_fortran_files() {
        for (auto& [start, function] : by_start_) {
            std::set<std::string_view> files;
            for (auto at = std::ranges::lower_bound(references_, start, {}, &elf::Reference::site);
                 at != references_.end() && at->site < function.end; ++at) {
                if (at->referent == elf::Referent::fortran_file) files.insert(at->identifier);
            }
            if (!function.named() && files.size() == 1)
                name(function, "in " + std::string(*files.begin()), NameKind::derived);
        }
    }

    /// An indirect function's symbol covers a resolver, which takes the address of each version: glibc's `memcpy`.
    void by_resolvers() {
        std::vector<elf::Symbol> resolvers = symbols_;
        std::erase_if(resolvers, [](const elf::Symbol& s) { return !s.defined || s.type != STT_GNU_IFUNC; });
        std::ranges::sort(resolvers, is_better_alias, &elf::Symbol::name);
        for (const elf::Symbol& resolver : resolvers)
            for (auto at = std::ranges::lower_bound(references_, resolver.address, {}, &elf::Reference::site);
                 at != references_.end() && at->site - resolver.address < resolver.size; ++at)
                if (Function* function = nameless_at(at->target))
                    name(*function, display_name(resolver.name), NameKind::derived);
    }

    void by_strings(const elf::Image& with_ranges) {
        const NameGuesser guesser(references_, elf::function_ranges(with_ranges), symbols_);
        for (auto& [start, function] : by_start_)
            if (!function.named()) name(function, std::string(guesser.guess({start, function.end})), NameKind::guess);
    }

    /// Only a guess, since that assignment need not have run.
    void by_stores() {
        for (const elf::Reference& reference : references_) {
            Function* const function = nameless_at(reference.target);
            if (function != nullptr && reference.referent == elf::Referent::stored)
                name(*function, field_at(reference.destination), NameKind::guess);
        }
    }

    /// The function that does an exported function's work stands in its place on the stack, as in many kernels' vDSO.
    void by_jumps() {
        std::map<std::uint64_t, std::set<std::uint64_t>> sites_by_target;
        for (const elf::Reference& reference : references_)
            if (reference.referent == elf::Referent::jump) sites_by_target[reference.target].insert(reference.site);
        for (const auto& [target, sites] : sites_by_target) {
            Function* const function = sites.size() == 1 ? nameless_at(target) : nullptr;
            if (const elf::Symbol* jumper = function != nullptr ? export_holding(*sites.begin(), STT_FUNC) : nullptr)
                name(*function, display_name(jumper->name), NameKind::guess);
        }
    }

    std::map<std::uint64_t, Function>& by_start_;
    std::vector<elf::Symbol> symbols_;
    std::vector<elf::Relocation> relocations_;
    std::vector<elf::Reference> references_;
};

}  // namespace

void derive_names(const ModuleFiles& files, std::span<Function> functions) {
    std::map<std::uint64_t, Function> by_start;
    for (const Function& function : functions)
        if (lacks_name(function)) by_start.emplace(function.start, function);
    if (by_start.empty()) return;

    Deriver{by_start}.derive_from(files);
    for (Function& function : functions)
        if (lacks_name(function)) function = by_start.at(function.start);
}

}  // namespace mpisample::symbols

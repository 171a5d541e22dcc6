#include "symbol_tables.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "decompress.hpp"
#include "mpisample/symbols/spelling.hpp"

namespace mpisample::symbols {
namespace {

bool may_name_code(const elf::Symbol& symbol) {
    const bool label = symbol.type == STT_NOTYPE && symbol.binding != STB_LOCAL && symbol.name != "_etext" &&
                       !symbol.name.starts_with("__start_") && !symbol.name.starts_with("__stop_");
    return symbol.defined && !symbol.name.empty() && (symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC || label);
}

/// The innermost symbol wins. Among aliases, an indirect function's name is not its resolver's.
bool is_better_symbol(const elf::Symbol& a, const elf::Symbol& b) {
    if (a.address != b.address) return a.address > b.address;
    const auto order = [](const elf::Symbol& s) { return std::tuple(s.type != STT_FUNC, s.binding == STB_LOCAL); };
    // A hidden MPI_ alias still wins over an exported PMPI_ name.
    const bool mpi_alias = a.name.starts_with("MPI_") || b.name.starts_with("MPI_");
    return order(a) != order(b) && !mpi_alias ? order(a) < order(b) : is_better_alias(a.name, b.name);
}

/// Goes through the symbols once and looks each up among the addresses, which are far fewer.
class SymbolSearch {
public:
    explicit SymbolSearch(std::span<const std::uint64_t> addresses) : addresses_(addresses), best_(addresses.size()) {}

    void add_table(const elf::Image& image, std::uint32_t table_type) {
        for (const elf::Symbol& symbol : image.symbols(table_type)) {
            if (!may_name_code(symbol)) continue;
            if (symbol.size == 0) offer(symbol, unsized_[symbol.address]);
            for (auto at = std::ranges::lower_bound(addresses_, symbol.address);
                 at != addresses_.end() && *at - symbol.address < symbol.size; ++at)
                offer(symbol, best_[static_cast<std::size_t>(at - addresses_.begin())]);
        }
    }

    /// Gives bounds to what no symbol covers. Assembly code often has a symbol there that states no size.
    void add_ranges(const std::vector<elf::AddressRange>& ranges) {
        for (std::size_t i = 0; i < addresses_.size(); ++i) {
            const auto next = std::ranges::upper_bound(ranges, addresses_[i], {}, &elf::AddressRange::start);
            if (best_[i].defined || next == ranges.begin() || addresses_[i] >= std::prev(next)->end) continue;
            const elf::AddressRange& range = *std::prev(next);
            if (only_unsized_symbol_starts(range)) best_[i] = unsized_.at(range.start);
            best_[i].address = range.start;
            best_[i].size = range.end - range.start;
        }
    }

    bool complete() const { return std::ranges::all_of(best_, &elf::Symbol::defined); }

    std::vector<Function> functions() const {
        std::vector<Function> functions;
        for (std::size_t i = 0; i < best_.size(); ++i) {
            const elf::Symbol& symbol = best_[i];
            if (symbol.size == 0)
                functions.push_back({addresses_[i], 0, {}, NameKind::address});
            else if (i > 0 && symbol.address == best_[i - 1].address && symbol.size == best_[i - 1].size)
                functions.push_back(functions.back());
            else
                functions.push_back({symbol.address, symbol.address + symbol.size, display_name(symbol.name),
                                     symbol.defined ? NameKind::symbol : NameKind::address});
        }
        return functions;
    }

private:
    static void offer(const elf::Symbol& symbol, elf::Symbol& best) {
        if (!best.defined || is_better_symbol(symbol, best)) best = symbol;
    }

    bool only_unsized_symbol_starts(const elf::AddressRange& range) const {
        const auto first = unsized_.find(range.start);
        return first != unsized_.end() && (std::next(first) == unsized_.end() || std::next(first)->first >= range.end);
    }

    std::span<const std::uint64_t> addresses_;
    std::vector<elf::Symbol> best_;
    std::map<std::uint64_t, elf::Symbol> unsized_;
};

}  // namespace

std::vector<Function> find_functions(const ModuleFiles& files, std::span<const std::uint64_t> sorted_addresses) {
    SymbolSearch search(sorted_addresses);
    if (const elf::File* file = files.with_section(".dynsym")) search.add_table(file->image, SHT_DYNSYM);

    std::vector<std::uint8_t> embedded;  // Fedora and RHEL keep the local symbols in a compressed ELF file.
    if (const elf::File* file = files.with_section(".symtab")) {
        search.add_table(file->image, SHT_SYMTAB);
    } else if (const elf::File* holder = files.with_section(".gnu_debugdata")) {
        embedded = decompress_xz(holder->image.section(".gnu_debugdata")->bytes);
        if (const auto image = elf::Image::parse(embedded)) search.add_table(*image, SHT_SYMTAB);
    }

    if (const elf::File* file = files.with_section(".eh_frame"); file != nullptr && !search.complete())
        search.add_ranges(elf::function_ranges(file->image));
    return search.functions();
}

}  // namespace mpisample::symbols

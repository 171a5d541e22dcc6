#include "symbols/symbol_tables.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "symbols/folded_functions.hpp"
#include "symbols/spelling.hpp"
#include "symbols/xz.hpp"

namespace mpisample::symbols {
namespace {

bool may_name_code(const elf::Symbol& symbol) {
    const bool label = symbol.type == STT_NOTYPE && symbol.binding != STB_LOCAL && symbol.name != "_etext" &&
                       !symbol.name.starts_with("__start_") && !symbol.name.starts_with("__stop_");
    return symbol.defined && !symbol.name.empty() && (symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC || label);
}

/// The innermost symbol wins. At one address, a plain function wins over an IFUNC symbol, since the code there is the
/// resolver, and a global symbol over a local one.
bool is_better_symbol(const elf::Symbol& a, const elf::Symbol& b) {
    if (a.address != b.address) return a.address > b.address;
    const auto order = [](const elf::Symbol& s) { return std::tuple(s.type != STT_FUNC, s.binding == STB_LOCAL); };
    // A hidden MPI_ alias still wins over an exported PMPI_ name.
    const bool mpi_alias = a.name.starts_with("MPI_") || b.name.starts_with("MPI_");
    return order(a) != order(b) && !mpi_alias ? order(a) < order(b) : is_better_alias(a.name, b.name);
}

bool in_one_section(const elf::Image& image, std::uint64_t first, std::uint64_t last) {
    return std::ranges::any_of(image.sections(), [&](const elf::Section& section) {
        const Elf64_Shdr& header = section.header;
        return (header.sh_flags & SHF_EXECINSTR) != 0 && first >= header.sh_addr &&
               last - header.sh_addr < header.sh_size;
    });
}

Function function_of(const elf::Symbol& symbol, std::uint64_t end, NameKind kind) {
    return {symbol.address, end, display_name(symbol.name), kind};
}

/// Goes through the symbols once and looks each up among the addresses, which are far fewer.
class SymbolSearch {
public:
    explicit SymbolSearch(std::span<const std::uint64_t> addresses)
        : addresses_(addresses), covering_(addresses.size()), preceding_(addresses.size()) {}

    void add_table(const elf::Image& image, std::uint32_t table_type) {
        has_versions_ |= std::ranges::count(image.sections(), ".gnu.version_d", &elf::Section::name) > 0;
        for (const elf::Symbol& symbol : image.symbols(table_type)) {
            if (!may_name_code(symbol)) continue;
            auto i =
                static_cast<std::size_t>(std::ranges::lower_bound(addresses_, symbol.address) - addresses_.begin());
            if (i < addresses_.size()) offer(symbol, preceding_[i]);
            if (i < addresses_.size() && addresses_[i] - symbol.address < symbol.size)
                by_start_[symbol.address].push_back(symbol);
            for (; i < addresses_.size() && addresses_[i] - symbol.address < symbol.size; ++i)
                offer(symbol, covering_[i]);
        }
    }

    bool complete() const { return std::ranges::all_of(covering_, &elf::Symbol::defined); }

    /// `all_symbols` is the file with the full symbol table, if there is one.
    std::vector<Function> functions(const std::vector<elf::AddressRange>& ranges, const elf::File* all_symbols) const {
        std::vector<Function> functions;
        elf::Symbol before;
        for (std::size_t i = 0; i < addresses_.size(); ++i) {
            const elf::Symbol& symbol = covering_[i];
            if (preceding_[i].defined) before = preceding_[i];
            if (!symbol.defined)
                functions.push_back(uncovered(addresses_[i], before, ranges, all_symbols));
            else if (i > 0 && symbol.name == covering_[i - 1].name && symbol.address == covering_[i - 1].address)
                functions.push_back(functions.back());
            else
                functions.push_back(covered_function(symbol));
        }
        return functions;
    }

private:
    static void offer(const elf::Symbol& symbol, elf::Symbol& best) {
        if (!best.defined || is_better_symbol(symbol, best)) best = symbol;
    }

    Function covered_function(const elf::Symbol& symbol) const {
        Function function = function_of(symbol, symbol.address + symbol.size, NameKind::symbol);
        function.folded_with = name_folded_functions(symbol, by_start_.at(symbol.address), has_versions_);
        return function;
    }

    /// For an address that no symbol covers. Assembly code often has symbols without a size. If the unwind information
    /// has a function that starts at such a symbol, the name is certain. Otherwise it is a guess, made only with a full
    /// symbol table, since a stripped function could lie between.
    static Function uncovered(std::uint64_t address, const elf::Symbol& before,
                              const std::vector<elf::AddressRange>& ranges, const elf::File* all_symbols) {
        const auto next = std::ranges::upper_bound(ranges, address, {}, &elf::AddressRange::start);
        const elf::AddressRange range = next != ranges.begin() ? *std::prev(next) : elf::AddressRange{};
        const bool unsized = before.defined && before.size == 0;
        if (address < range.end)
            return unsized && before.address == range.start ? function_of(before, range.end, NameKind::symbol)
                                                            : Function{range.start, range.end, {}, NameKind::address};
        if (unsized && before.address >= range.end && all_symbols != nullptr &&
            in_one_section(all_symbols->image, before.address, address))
            return function_of(before, 0, NameKind::guess);
        return {address, 0, {}, NameKind::address};
    }

    std::span<const std::uint64_t> addresses_;
    std::vector<elf::Symbol> covering_;
    std::vector<elf::Symbol> preceding_;  ///< For each address, the last symbol between the previous address and it.
    std::map<std::uint64_t, std::vector<elf::Symbol>> by_start_;  ///< All that cover an address.
    bool has_versions_ = false;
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

    std::vector<elf::AddressRange> ranges;
    if (const elf::File* file = files.with_section(".eh_frame"); file != nullptr && !search.complete())
        ranges = elf::function_ranges(file->image);
    return search.functions(ranges, files.with_section(".symtab"));
}

}  // namespace mpisample::symbols

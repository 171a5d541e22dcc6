#include "unwind/tables.hpp"

#include <cstring>

#include "unwind/entries.hpp"

namespace mpisample::unwind {
namespace {

IndexEntry index_entry(const FrameTables& tables, std::size_t number) {
    IndexEntry entry{};
    std::memcpy(&entry, tables.index.data() + number * sizeof entry, sizeof entry);
    return entry;
}

}  // namespace

std::optional<FrameTables> tables_of_loaded(std::span<const Elf64_Phdr> headers, std::uint64_t bias) {
    const std::optional<FrameTables> tables = Segments(headers, bias).from_header();
    return tables && !tables->index.empty() ? tables : std::nullopt;
}

std::size_t fde_count(const FrameTables& tables) {
    return tables.index.size() / sizeof(IndexEntry);
}

std::optional<Fde> fde_at(const FrameTables& tables, std::size_t number) {
    if (number >= fde_count(tables)) return std::nullopt;
    return parse_fde(tables, tables.hdr_address + index_entry(tables, number).fde - tables.segment_address);
}

std::size_t fdes_up_to(const FrameTables& tables, std::uint64_t address) {
    const auto wanted = static_cast<std::int64_t>(address - tables.hdr_address);
    std::size_t low = 0;
    std::size_t high = fde_count(tables);
    while (low < high) {
        const std::size_t middle = low + (high - low) / 2;
        if (index_entry(tables, middle).function <= wanted) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

std::optional<Fde> find_fde(const FrameTables& tables, std::uint64_t address) {
    const std::size_t low = fdes_up_to(tables, address);
    // An empty FDE, as compilers write for an unreachable function, may share its address with the one wanted.
    constexpr std::size_t most_empty = 4;
    for (std::size_t back = 1; back <= low && back <= most_empty; ++back) {
        const std::optional<Fde> fde = fde_at(tables, low - back);
        if (fde && fde->begin == fde->end) continue;
        return fde && address >= fde->begin && address < fde->end ? fde : std::nullopt;
    }
    return std::nullopt;
}

}  // namespace mpisample::unwind

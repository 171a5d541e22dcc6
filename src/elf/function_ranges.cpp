#include "elf/image.hpp"
#include "unwind/file_tables.hpp"

namespace mpisample::elf {

std::vector<AddressRange> function_ranges(const Image& image) {
    const unwind::FileTables file_tables(image.file());
    const unwind::FrameTables* const tables = file_tables.tables();
    std::vector<AddressRange> ranges;
    for (std::size_t i = 0; tables != nullptr && i < unwind::fde_count(*tables); ++i) {
        const auto fde = unwind::fde_at(*tables, i);
        const bool in_order = fde && (ranges.empty() || fde->begin >= ranges.back().start);
        if (in_order && fde->begin < fde->end) ranges.push_back({fde->begin, fde->end});
    }
    return ranges;
}

AddressRange function_range_at(const unwind::FrameTables& tables, std::uint64_t address) {
    if (const auto fde = unwind::find_fde(tables, address)) return {fde->begin, fde->end};
    AddressRange gap{tables.code_address, tables.code_address + tables.code.size()};
    const std::size_t before = unwind::fdes_up_to(tables, address);
    if (const auto last = before > 0 ? unwind::fde_at(tables, before - 1) : std::nullopt) gap.start = last->end;
    if (const auto next = before < unwind::fde_count(tables) ? unwind::fde_at(tables, before) : std::nullopt)
        gap.end = next->begin;
    return gap.start <= address && address < gap.end ? gap : AddressRange();
}

}  // namespace mpisample::elf

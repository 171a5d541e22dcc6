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

}  // namespace mpisample::elf

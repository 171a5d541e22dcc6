#include "agent/patching/caller_code.hpp"

#include <algorithm>

namespace mpisample::agent::patching {

CallerCode::CallerCode(const LoadedLibrary& module) : begin_(UINTPTR_MAX) {
    const ProgramHeaders headers = module.segments();
    for (const Elf64_Phdr& segment : headers) {
        if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
        begin_ = std::min(begin_, module.bias() + segment.p_vaddr);
        end_ = std::max(end_, module.bias() + segment.p_vaddr + segment.p_memsz);
    }
    const std::optional<unwind::FrameTables> tables = unwind::tables_of_loaded(headers, module.bias());
    if (!tables) return;
    index_base_ = module.bias() + tables->hdr_address;
    index_ = {reinterpret_cast<const unwind::IndexEntry*>(tables->index.data()), unwind::fde_count(*tables)};
}

bool CallerCode::has_unwind_rules(std::uintptr_t address) const {
    /// The start of an FDE, assuming the 4-byte pointer encoding that assemblers use.
    struct [[gnu::packed]] FdeStart {
        std::uint32_t length, cie, begin, size;
    };
    const auto offset = static_cast<std::int64_t>(address - index_base_);
    const auto after = std::ranges::upper_bound(index_, offset, {}, &unwind::IndexEntry::function);
    if (after == index_.begin()) return false;
    const unwind::IndexEntry& entry = *std::prev(after);
    return offset - entry.function < reinterpret_cast<const FdeStart*>(index_base_ + entry.fde)->size;
}

}  // namespace mpisample::agent::patching

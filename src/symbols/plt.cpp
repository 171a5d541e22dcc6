#include "symbols/plt.hpp"

#include <algorithm>

#include "elf/plt_stub.hpp"
#include "symbols/spelling.hpp"

namespace mpisample::symbols {
namespace {

std::string_view indirect_function_at(const std::vector<elf::Symbol>& symbols, std::uint64_t resolver) {
    std::string_view best;
    for (const elf::Symbol& symbol : symbols)
        if (symbol.type == STT_GNU_IFUNC && symbol.address == resolver &&
            (best.empty() || is_better_alias(symbol.name, best)))
            best = symbol.name;
    return best;
}

}  // namespace

Plt::Plt(const elf::Image& image)
    : image_(image), dynamic_symbols_(image.symbols(SHT_DYNSYM)), relocations_(image.relocations()) {
    std::erase_if(relocations_, [](const elf::Relocation& relocation) {
        return relocation.kind == arch::RelocationKind::other || relocation.kind == arch::RelocationKind::relative;
    });
}

bool Plt::holds(const elf::Image& image, std::uint64_t address) {
    return elf::plt_section_at(image, address) != nullptr;
}

Function Plt::stub_at(std::uint64_t address) const {
    const auto [range, slot] = elf::plt_stub_at(image_, *elf::plt_section_at(image_, address), address);
    const std::string_view target = slot ? target_of(*slot) : std::string_view{};
    if (target.empty()) return {range.start, range.end, {}, NameKind::address};
    return {range.start, range.end, display_name(target) + "@plt", NameKind::symbol};
}

std::string_view Plt::target_of(std::uint64_t slot) const {
    const auto relocation = std::ranges::find(relocations_, slot, &elf::Relocation::place);
    if (relocation == relocations_.end()) return {};
    if (relocation->kind != arch::RelocationKind::indirect)
        return relocation->symbol < dynamic_symbols_.size() ? dynamic_symbols_[relocation->symbol].name : "";
    const auto resolver = static_cast<std::uint64_t>(relocation->addend);
    const std::string_view exported = indirect_function_at(dynamic_symbols_, resolver);
    return exported.empty() ? indirect_function_at(image_.symbols(SHT_SYMTAB), resolver) : exported;
}

}  // namespace mpisample::symbols

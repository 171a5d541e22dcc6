#include "symbols/plt.hpp"

#include <algorithm>

#include "base/byte_reader.hpp"
#include "symbols/spelling.hpp"

namespace mpisample::symbols {
namespace {

const elf::Section* plt_section_at(const elf::Image& image, std::uint64_t address) {
    for (const elf::Section& section : image.sections())
        if ((section.name.starts_with(".plt") || section.name == ".iplt") &&
            address - section.header.sh_addr < section.bytes.size())
            return &section;
    return nullptr;
}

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
    return plt_section_at(image, address) != nullptr;
}

Function Plt::stub_at(std::uint64_t address) const {
    const elf::Section& section = *plt_section_at(image_, address);
    const arch::Code code{section.header.sh_addr, section.bytes};
    const std::uint64_t first = code.address + image_.machine().plt_first_stub(code);
    if (address < first) return {code.address, first, {}, NameKind::address};
    const std::uint64_t size = image_.machine().plt_stub_size(code);
    const std::uint64_t start = address - (address - first) % size;
    const auto slot = slot_of_stub(start);
    const std::string_view target = slot ? target_of(*slot) : std::string_view{};
    if (target.empty()) return {start, start + size, {}, NameKind::address};
    return {start, start + size, display_name(target) + "@plt", NameKind::symbol};
}

std::optional<std::uint64_t> Plt::slot_of_stub(std::uint64_t start) const {
    const arch::PltJump jump = image_.machine().read_plt_stub({start, image_.bytes_at(start)});
    if (!jump.relocation) return jump.slot;
    const elf::Section* table = image_.section(".rela.plt");
    base::ByteReader entries(table != nullptr ? table->bytes : base::Bytes{});
    entries.seek(*jump.relocation * sizeof(Elf64_Rela));
    const auto entry = entries.read<Elf64_Rela>();
    return entries.ok() ? std::optional(entry.r_offset) : std::nullopt;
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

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

bool skip(base::ByteReader& code, std::initializer_list<std::uint8_t> expected) {
    base::ByteReader ahead = code;
    if (!std::ranges::equal(ahead.take(expected.size()), expected)) return false;
    code = ahead;
    return true;
}

/// Stubs that are never bound lazily may be one jump and a two-byte nop. sh_entsize does not always say so.
std::uint64_t stub_size(const elf::Section& section) {
    base::ByteReader code(section.bytes);
    return skip(code, {0xff, 0x25}) && !code.take(4).empty() && skip(code, {0x66, 0x90}) ? 8 : 16;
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
        return relocation.type != R_X86_64_JUMP_SLOT && relocation.type != R_X86_64_GLOB_DAT &&
               relocation.type != R_X86_64_IRELATIVE;
    });
}

bool Plt::holds(const elf::Image& image, std::uint64_t address) {
    return plt_section_at(image, address) != nullptr;
}

Function Plt::stub_at(std::uint64_t address) const {
    const elf::Section& section = *plt_section_at(image_, address);
    const std::uint64_t size = stub_size(section);
    const std::uint64_t start = address - (address - section.header.sh_addr) % size;
    const auto slot = slot_of_stub(start);
    const std::string_view target = slot ? target_of(*slot) : std::string_view{};
    if (target.empty()) return {start, start + size, {}, NameKind::address};
    return {start, start + size, display_name(target) + "@plt", NameKind::symbol};
}

std::optional<std::uint64_t> Plt::slot_of_stub(std::uint64_t start) const {
    base::ByteReader code(image_.bytes_at(start));
    skip(code, {0xf3, 0x0f, 0x1e, 0xfa});  // endbr64
    if (skip(code, {0x68})) {              // push INDEX: the lazy half of a stub that lies in .plt.sec.
        const elf::Section* table = image_.section(".rela.plt");
        base::ByteReader entries(table != nullptr ? table->bytes : base::Bytes{});
        entries.seek(code.read<std::uint32_t>() * sizeof(Elf64_Rela));
        const auto entry = entries.read<Elf64_Rela>();
        return entries.ok() ? std::optional(entry.r_offset) : std::nullopt;
    }
    if (skip(code, {0x41, 0xbb})) code.take(4);          // mov $INDEX, %r11d, from mold
    skip(code, {0xf2});                                  // bnd
    if (!skip(code, {0xff, 0x25})) return std::nullopt;  // jmp *SLOT(%rip)
    const auto displacement = static_cast<std::uint64_t>(code.read<std::int32_t>());
    return start + code.position() + displacement;
}

std::string_view Plt::target_of(std::uint64_t slot) const {
    const auto relocation = std::ranges::find(relocations_, slot, &elf::Relocation::place);
    if (relocation == relocations_.end()) return {};
    if (relocation->type != R_X86_64_IRELATIVE)
        return relocation->symbol < dynamic_symbols_.size() ? dynamic_symbols_[relocation->symbol].name : "";
    const auto resolver = static_cast<std::uint64_t>(relocation->addend);
    const std::string_view exported = indirect_function_at(dynamic_symbols_, resolver);
    return exported.empty() ? indirect_function_at(image_.symbols(SHT_SYMTAB), resolver) : exported;
}

}  // namespace mpisample::symbols

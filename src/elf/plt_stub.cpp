#include "elf/plt_stub.hpp"

#include "base/byte_reader.hpp"

namespace mpisample::elf {
namespace {

std::optional<std::uint64_t> got_entry_of_stub(const Image& image, std::uint64_t start) {
    const arch::PltJump jump = image.machine().read_plt_stub({start, image.bytes_at(start)});
    if (!jump.relocation) return jump.slot;
    const Section* table = image.section(".rela.plt");
    base::ByteReader entries(table != nullptr ? table->bytes : base::Bytes{});
    entries.seek(*jump.relocation * sizeof(Elf64_Rela));
    const auto entry = entries.read<Elf64_Rela>();
    return entries.ok() ? std::optional(entry.r_offset) : std::nullopt;
}

}  // namespace

const Section* plt_section_at(const Image& image, std::uint64_t address) {
    for (const Section& section : image.sections())
        if ((section.name.starts_with(".plt") || section.name == ".iplt") &&
            address - section.header.sh_addr < section.bytes.size())
            return &section;
    return nullptr;
}

PltStub plt_stub_at(const Image& image, const Section& section, std::uint64_t address) {
    const arch::Code code{section.header.sh_addr, section.bytes};
    const std::uint64_t first = code.address + image.machine().plt_first_stub(code);
    if (address < first) return {{code.address, first}, std::nullopt};
    const std::uint64_t size = image.machine().plt_stub_size(code);
    const std::uint64_t start = address - (address - first) % size;
    return {{start, start + size}, got_entry_of_stub(image, start)};
}

}  // namespace mpisample::elf

#include "elf/image.hpp"

#include <algorithm>
#include <cstring>

#include "base/byte_reader.hpp"
#include "elf/sectionless.hpp"

namespace mpisample::elf {
namespace {

constexpr std::uint32_t packed_relocations_type = 19;  // SHT_RELR, which older <elf.h> lack.

base::Bytes slice(base::Bytes bytes, std::uint64_t offset, std::uint64_t size) {
    base::ByteReader reader(bytes);
    reader.seek(offset);
    return reader.take(size);
}

template <typename Entry>
std::vector<Entry> entries_of(base::Bytes bytes) {
    std::vector<Entry> entries(bytes.size() / sizeof(Entry));
    if (!entries.empty()) std::memcpy(entries.data(), bytes.data(), entries.size() * sizeof(Entry));
    return entries;
}

/// Decodes SHT_RELR. An even word is the address of a word to relocate. An odd word is a bitmap, in its bits 1 to 63,
/// of the next 63 words.
void unpack_relocations(const Image& image, base::Bytes table, const Image::RelocationVisitor& visit) {
    const auto add = [&](std::uint64_t place) {
        const base::Bytes addend = slice(image.bytes_at(place), 0, sizeof(std::int64_t));
        visit({place, arch::RelocationKind::relative, 0, base::ByteReader(addend).read<std::int64_t>()}, addend);
    };
    std::uint64_t next = 0;
    for (const std::uint64_t word : entries_of<std::uint64_t>(table)) {
        if (word % 2 == 0) {
            add(word);
            next = word + 8;
            continue;
        }
        for (unsigned bit = 1; bit < 64; ++bit, next += 8)
            if ((word >> bit) % 2 == 1) add(next);
    }
}

}  // namespace

std::string_view string_at(base::Bytes bytes, std::uint64_t offset) {
    if (offset >= bytes.size()) return {};
    const std::string_view rest(reinterpret_cast<const char*>(bytes.data()) + offset, bytes.size() - offset);
    const std::size_t end = rest.find('\0');
    return end == std::string_view::npos ? std::string_view{} : rest.substr(0, end);
}

std::optional<Image> Image::parse(base::Bytes file) {
    Image image;
    image.file_ = file;
    const auto& header = image.header_ = base::ByteReader(file).read<Elf64_Ehdr>();
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_ident[EI_DATA] != ELFDATA2LSB)
        return std::nullopt;
    image.segments_ = entries_of<Elf64_Phdr>(slice(file, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)));
    if (header.e_shoff != 0) image.read_sections();
    if (image.sections_.empty()) image.sections_ = sections_from_segments(image);
    return image;
}

void Image::read_sections() {
    // Numbers that are too large for the ELF header are stored in the first section header (gABI, "Sections").
    const auto first = base::ByteReader(slice(file_, header_.e_shoff, sizeof(Elf64_Shdr))).read<Elf64_Shdr>();
    const std::uint64_t count =
        std::min<std::uint64_t>(header_.e_shnum != 0 ? header_.e_shnum : first.sh_size, file_.size());
    const std::size_t names = header_.e_shstrndx == SHN_XINDEX ? first.sh_link : header_.e_shstrndx;

    for (const auto& header : entries_of<Elf64_Shdr>(slice(file_, header_.e_shoff, count * sizeof(Elf64_Shdr)))) {
        const bool has_bytes = header.sh_type != SHT_NOBITS && header.sh_type != SHT_NULL;
        sections_.push_back({{}, header, has_bytes ? slice(file_, header.sh_offset, header.sh_size) : base::Bytes{}});
    }
    if (names >= sections_.size()) return;
    for (Section& section : sections_) section.name = string_at(sections_[names].bytes, section.header.sh_name);
}

const Section* Image::section(std::string_view name) const {
    for (const Section& section : sections_)
        if (section.name == name && !section.bytes.empty()) return &section;
    return nullptr;
}

base::Bytes Image::bytes_of(const Elf64_Phdr& segment) const {
    return slice(file_, segment.p_offset, segment.p_filesz);
}

base::Bytes Image::bytes_at(std::uint64_t address) const {
    for (const Elf64_Phdr& segment : segments_) {
        if (segment.p_type != PT_LOAD) continue;
        const base::Bytes bytes = bytes_of(segment);
        if (address - segment.p_vaddr < bytes.size()) return bytes.subspan(address - segment.p_vaddr);
    }
    return {};
}

std::vector<Symbol> Image::symbols(std::uint32_t table_type) const {
    const auto table = std::ranges::find(sections_, table_type, [](const Section& s) { return s.header.sh_type; });
    if (table == sections_.end() || table->header.sh_link >= sections_.size()) return {};
    const base::Bytes names = sections_[table->header.sh_link].bytes;

    std::vector<Symbol> symbols;
    symbols.reserve(table->bytes.size() / sizeof(Elf64_Sym));
    for (base::ByteReader reader(table->bytes); reader.remaining() >= sizeof(Elf64_Sym);) {
        const auto entry = reader.read<Elf64_Sym>();
        const bool defined = entry.st_shndx != SHN_UNDEF && entry.st_shndx != SHN_ABS;
        symbols.push_back({string_at(names, entry.st_name), entry.st_value, entry.st_size,
                           static_cast<std::uint8_t>(ELF64_ST_TYPE(entry.st_info)),
                           static_cast<std::uint8_t>(ELF64_ST_BIND(entry.st_info)), defined});
    }
    return symbols;
}

std::vector<Relocation> Image::relocations() const {
    std::vector<Relocation> relocations;
    for_each_relocation([&](const Relocation& relocation, base::Bytes) { relocations.push_back(relocation); });
    return relocations;
}

void Image::for_each_relocation(const RelocationVisitor& visit) const {
    const arch::Machine& cpu = machine();
    for (const Section& section : sections_) {
        if ((section.header.sh_flags & SHF_ALLOC) == 0) continue;
        if (section.header.sh_type == packed_relocations_type) unpack_relocations(*this, section.bytes, visit);
        if (section.header.sh_type != SHT_RELA) continue;
        for (base::ByteReader reader(section.bytes); reader.remaining() >= sizeof(Elf64_Rela);) {
            const base::Bytes source = reader.take(sizeof(Elf64_Rela));
            const auto entry = base::ByteReader(source).read<Elf64_Rela>();
            visit({entry.r_offset, cpu.relocation_kind(ELF64_R_TYPE(entry.r_info)),
                   static_cast<std::uint32_t>(ELF64_R_SYM(entry.r_info)), entry.r_addend},
                  source);
        }
    }
}

void Image::leave_out_sections(const std::function<bool(const Section&)>& is_absent) {
    for (Section& section : sections_)
        if (is_absent(section)) section.bytes = {};
}

}  // namespace mpisample::elf

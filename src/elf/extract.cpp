#include "elf/extract.hpp"

#include <algorithm>
#include <array>

namespace mpisample::elf {
namespace {

template <typename Element>
base::Bytes raw_bytes(const Element* elements, std::size_t count) {
    return {reinterpret_cast<const std::uint8_t*>(elements), count * sizeof(Element)};
}

Elf64_Phdr segment_for(const Elf64_Shdr& section) {
    const Elf64_Word flags = PF_R | ((section.sh_flags & SHF_EXECINSTR) != 0 ? PF_X : 0);
    return {PT_LOAD, flags, section.sh_offset, section.sh_addr, section.sh_addr, section.sh_size, section.sh_size, 1};
}

}  // namespace

Extract::Extract(const Elf64_Ehdr& model, const std::vector<Section>& sections)
    : header_(model), section_headers_(1), names_(1, '\0') {
    const auto add_name = [this](std::string_view name) {
        names_.append(name).push_back('\0');
        return static_cast<Elf64_Word>(names_.size() - name.size() - 1);
    };
    for (std::size_t i = 1; i < sections.size(); ++i) {
        Elf64_Shdr& header = section_headers_.emplace_back(sections[i].header);
        const bool has_contents = header.sh_type != SHT_NOBITS;
        header.sh_name = add_name(sections[i].name);
        header.sh_offset = place(has_contents ? header.sh_size : 0);
        if (has_contents && (header.sh_flags & SHF_ALLOC) != 0) segments_.push_back(segment_for(header));
    }
    const Elf64_Word own_name = add_name(".shstrtab");
    section_headers_.push_back({own_name, SHT_STRTAB, 0, 0, place(names_.size()), names_.size(), 0, 0, 1, 0});
    place_headers();
}

void Extract::place_headers() {
    segments_.resize(std::min<std::size_t>(segments_.size(), PN_XNUM - 1));
    header_.e_phnum = static_cast<Elf64_Half>(segments_.size());
    header_.e_phentsize = sizeof(Elf64_Phdr);
    header_.e_phoff = segments_.empty() ? 0 : place(segments_.size() * sizeof(Elf64_Phdr));

    const std::size_t count = section_headers_.size();
    header_.e_shentsize = sizeof(Elf64_Shdr);
    header_.e_shoff = place(count * sizeof(Elf64_Shdr));
    if (count < SHN_LORESERVE) {
        header_.e_shnum = static_cast<Elf64_Half>(count);
        header_.e_shstrndx = static_cast<Elf64_Half>(count - 1);
    } else {
        header_.e_shnum = 0;
        header_.e_shstrndx = SHN_XINDEX;
        section_headers_[0].sh_size = count;
        section_headers_[0].sh_link = static_cast<Elf64_Word>(count - 1);
    }
}

std::uint64_t Extract::place(std::uint64_t size) {
    const std::uint64_t offset = size_ + -size_ % 8;
    size_ = offset + size;
    return offset;
}

std::vector<Extract::Piece> Extract::framing() const {
    return {{section_headers_.back().sh_offset, raw_bytes(names_.data(), names_.size())},
            {header_.e_phoff, raw_bytes(segments_.data(), segments_.size())},
            {header_.e_shoff, raw_bytes(section_headers_.data(), section_headers_.size())},
            {0, raw_bytes(&header_, 1)}};
}

bool is_naming_dwarf(std::string_view section_name) {
    static constexpr std::array<std::string_view, 10> needed = {
        "info", "abbrev", "line", "line_str", "str", "str_offsets", "addr", "aranges", "ranges", "rnglists"};
    for (const std::string_view prefix : {".debug_", ".zdebug_"})
        if (section_name.starts_with(prefix)) return std::ranges::count(needed, section_name.substr(prefix.size())) > 0;
    return section_name == ".gnu_debugaltlink";
}

}  // namespace mpisample::elf

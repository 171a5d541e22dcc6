#include "symbols/dwarf_file.hpp"

#include <algorithm>
#include <cstring>
#include <deque>

#include "base/error.hpp"
#include "elf/compressed.hpp"
#include "elf/extract.hpp"

namespace mpisample::symbols {

DwarfFile::DwarfFile(const elf::Image& image, bool needs_lines) {
    [[maybe_unused]] static const unsigned version = elf_version(EV_CURRENT);
    const base::Bytes bytes =
        std::ranges::any_of(image.sections(), elf::is_compressed) ? unpack(image, needs_lines) : image.file();
    // With nothing left to unpack, libelf and libdw only read.
    elf_.reset(elf_memory(const_cast<char*>(reinterpret_cast<const char*>(bytes.data())), bytes.size()));
    if (!elf_) throw base::Error(elf_errmsg(-1));
    dwarf_.reset(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr));
    if (!dwarf_) throw base::Error(dwarf_errmsg(-1));
}

base::Bytes DwarfFile::unpack(const elf::Image& image, bool needs_lines) {
    std::vector<elf::Section> sources;
    std::vector<elf::Section> sections(1);
    std::deque<std::string> names;
    for (const elf::Section& source : image.sections()) {
        if (!elf::is_naming_dwarf(source.name) || source.bytes.empty()) continue;
        if (!needs_lines && source.name.ends_with("debug_line")) continue;
        sources.push_back(source);
        elf::Section& section = sections.emplace_back(source);
        section.header.sh_flags = 0;
        if (source.name.starts_with(".z")) section.name = names.emplace_back(".").append(source.name.substr(2));
        if (is_compressed(source)) section.header.sh_size = decompressed_size(source);
    }

    const elf::Extract extract(image.header(), sections);
    unpacked_ = std::make_unique_for_overwrite<std::uint8_t[]>(extract.size());
    for (const elf::Extract::Piece& piece : extract.framing())
        std::ranges::copy(piece.bytes, unpacked_.get() + piece.offset);
    for (std::size_t i = 0; i < sources.size(); ++i) {
        const std::span place(unpacked_.get() + extract.offset_of(i + 1), sections[i + 1].header.sh_size);
        if (!is_compressed(sources[i]))
            std::ranges::copy(sources[i].bytes, place.begin());
        else if (!decompress(sources[i], place))
            throw base::Error("its section " + std::string(sources[i].name) + " is damaged");
    }
    return {unpacked_.get(), extract.size()};
}

}  // namespace mpisample::symbols

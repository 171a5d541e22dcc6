#include "symbols/split_files.hpp"

#include "base/byte_reader.hpp"
#include "base/error.hpp"
#include "elf/compressed.hpp"

namespace mpisample::symbols {
namespace {

/// Also in its older compressed form, `.zdebug_`.
bool is_section(const elf::Section& section, std::string_view name) {
    return section.name == name || (section.name.starts_with(".z") && section.name.substr(2) == name.substr(1));
}

/// Narrows a package's sections to one unit, by its index: DWARF 5, section 7.3.5.3, and GNU's version 2 before it.
std::optional<SplitSections> unit_in_package(base::Bytes index, std::uint64_t id, SplitSections sections) {
    constexpr std::uint32_t info = 1, abbrev = 3, str_offsets = 6, rnglists = 8;
    base::ByteReader reader(index);
    const auto word_at = [&](std::uint64_t position) -> std::uint64_t {
        reader.seek(position);
        return reader.read<std::uint32_t>();
    };
    const std::uint64_t version = word_at(0), columns = word_at(4), units = word_at(8), slots = word_at(12);
    std::uint64_t slot = 0;
    while (slot < slots && reader.ok() && reader.read<std::uint64_t>() != id) ++slot;
    const std::uint64_t row = slot < slots ? word_at(16 + 8 * slots + 4 * slot) : 0;
    if (row == 0 || row > units || (version != 2 && version != 5)) return std::nullopt;

    const std::uint64_t table = 16 + 12 * slots;
    for (std::uint64_t column = 0; column < columns && reader.ok(); ++column) {
        const std::uint64_t kind = word_at(table + 4 * column);
        base::Bytes* part = kind == info                       ? &sections.info
                            : kind == abbrev                   ? &sections.abbrev
                            : kind == str_offsets              ? &sections.str_offsets
                            : kind == rnglists && version == 5 ? &sections.rnglists
                                                               : nullptr;
        if (part == nullptr) continue;
        base::ByteReader whole(*part);
        whole.seek(word_at(table + 4 * (row * columns + column)));
        *part = whole.take(word_at(table + 4 * ((row + units) * columns + column)));
    }
    return reader.ok() ? std::optional(sections) : std::nullopt;
}

}  // namespace

const elf::File* SplitFiles::open(const std::string& path) {
    const auto [place, is_new] = opened_.try_emplace(path);
    std::optional<elf::File>& file = place->second;
    if (is_new) file = elf::File::open(path);
    return file ? &*file : nullptr;
}

base::Bytes SplitFiles::contents(const elf::Section& section) {
    if (!is_compressed(section)) return section.bytes;
    std::vector<std::uint8_t>& bytes = unpacked_[section.bytes.data()];
    if (!bytes.empty()) return bytes;
    bytes.resize(decompressed_size(section));
    if (!decompress(section, bytes)) throw base::Error("a section " + std::string(section.name) + " is damaged");
    return bytes;
}

base::Bytes SplitFiles::contents(const elf::Image& image, std::string_view section_name) {
    for (const elf::Section& section : image.sections())
        if (is_section(section, section_name)) return contents(section);
    return {};
}

SplitSections SplitFiles::sections_of(const elf::Image& image) {
    return {contents(image, ".debug_info.dwo"), contents(image, ".debug_abbrev.dwo"), contents(image, ".debug_str.dwo"),
            contents(image, ".debug_str_offsets.dwo"), contents(image, ".debug_rnglists.dwo")};
}

std::optional<SplitSections> SplitFiles::in_package(std::uint64_t id) {
    for (const std::string& path : files_.package_paths()) {
        const elf::File* file = open(path);
        if (file == nullptr) continue;
        if (auto unit = unit_in_package(contents(file->image, ".debug_cu_index"), id, sections_of(file->image)))
            return unit;
    }
    return std::nullopt;
}

std::vector<SplitSections> SplitFiles::in_file(const std::string& path) {
    std::vector<SplitSections> found;
    const elf::File* file = open(path);
    if (file == nullptr) return found;
    SplitSections sections = sections_of(file->image);
    for (const elf::Section& section : file->image.sections()) {
        if (!is_section(section, ".debug_info.dwo")) continue;
        sections.info = contents(section);
        found.push_back(sections);
    }
    return found;
}

}  // namespace mpisample::symbols

#include "symbols/split_unit.hpp"

#include <dwarf.h>

#include <algorithm>
#include <array>

#include "base/byte_reader.hpp"
#include "elf/extract.hpp"
#include "symbols/dwarf_names.hpp"

namespace mpisample::symbols {
namespace {

/// Looks only at the entry's own attributes. To find an inherited one, libdw would start its own search for the split
/// unit.
Dwarf_Attribute either_attribute(Dwarf_Die& entry, unsigned standard, unsigned gnu) {
    Dwarf_Attribute attribute{};
    if (dwarf_attr(&entry, standard, &attribute) == nullptr && dwarf_attr(&entry, gnu, &attribute) == nullptr)
        return {};
    return attribute;
}

Dwarf_Word number_in(Dwarf_Attribute attribute) {
    Dwarf_Word value = 0;
    return attribute.valp != nullptr && dwarf_formudata(&attribute, &value) == 0 ? value : 0;
}

std::uint64_t split_id(Dwarf_Die unit) {
    std::uint64_t id = number_in(either_attribute(unit, DW_AT_GNU_dwo_id, DW_AT_GNU_dwo_id));
    if (id == 0) dwarf_cu_info(unit.cu, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
    return id;
}

base::Bytes bytes_from(base::Bytes bytes, std::uint64_t offset) {
    return bytes.subspan(std::min<std::uint64_t>(offset, bytes.size()));
}

std::uint64_t read_number(base::ByteReader& reader, unsigned size) {
    std::uint64_t value = 0;
    for (unsigned i = 0; i < size; ++i) value |= std::uint64_t{reader.read<std::uint8_t>()} << 8 * i;
    return value;
}

}  // namespace

std::string_view split_file_name(Dwarf_Die unit) {
    Dwarf_Attribute attribute = either_attribute(unit, DW_AT_dwo_name, DW_AT_GNU_dwo_name);
    const char* name = attribute.valp != nullptr ? dwarf_formstring(&attribute) : nullptr;
    return name != nullptr ? name : "";
}

std::unique_ptr<SplitUnit> SplitUnit::find(Dwarf_Die skeleton, const elf::Image& image, const ModuleFiles& files,
                                           SplitFiles& split_files) {
    auto unit = std::make_unique<SplitUnit>();
    unit->model_ = image.header();
    unit->addresses_ = bytes_from(split_files.contents(image, ".debug_addr"),
                                  number_in(either_attribute(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base)));
    unit->pairs_ = bytes_from(split_files.contents(image, ".debug_ranges"),
                              number_in(either_attribute(skeleton, DW_AT_GNU_ranges_base, DW_AT_GNU_ranges_base)));
    if (dwarf_lowpc(&skeleton, &unit->base_) != 0) unit->base_ = 0;

    const std::uint64_t id = split_id(skeleton);
    if (const auto sections = split_files.in_package(id); sections && unit->open(*sections, id)) return unit;
    for (const std::string& path : files.split_paths(std::string(split_file_name(skeleton)),
                                                     std::string(text_attribute(skeleton, DW_AT_comp_dir)))) {
        for (const SplitSections& sections : split_files.in_file(path))
            if (unit->open(sections, id)) return unit;
    }
    return nullptr;
}

/// To avoid copying, this gives libdw a tiny ELF file of placeholder sections, and then points their data at the unit's
/// parts.
bool SplitUnit::open(const SplitSections& sections, std::uint64_t id) {
    const std::array<std::pair<std::string_view, base::Bytes>, 4> parts{
        {{".debug_info.dwo", sections.info},
         {".debug_abbrev.dwo", sections.abbrev},
         {".debug_str.dwo", sections.str},
         {".debug_str_offsets.dwo", sections.str_offsets}}};
    std::vector<elf::Section> headers(1);
    for (const auto& part : parts) {
        elf::Section& section = headers.emplace_back();
        section.name = part.first;
        section.header.sh_type = SHT_PROGBITS;
        section.header.sh_size = section.header.sh_addralign = 1;
    }
    const elf::Extract extract(model_, headers);
    dwarf_.reset();
    elf_.reset();
    framing_.assign(extract.size(), 0);
    for (const elf::Extract::Piece& piece : extract.framing())
        std::ranges::copy(piece.bytes, framing_.data() + piece.offset);
    elf_.reset(elf_memory(reinterpret_cast<char*>(framing_.data()), framing_.size()));
    for (std::size_t i = 0; i < parts.size(); ++i) {
        Elf_Data* data = elf_getdata(elf_getscn(elf_.get(), i + 1), nullptr);
        if (data == nullptr) return false;
        data->d_buf = const_cast<std::uint8_t*>(parts[i].second.data());
        data->d_size = parts[i].second.size();
    }
    dwarf_.reset(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr));
    sections_ = sections;
    for (Dwarf_CU* at = nullptr;
         dwarf_ && dwarf_get_units(dwarf_.get(), at, &at, &version_, nullptr, &entries_, nullptr) == 0;) {
        if (entries_.addr == nullptr || dwarf_tag(&entries_) != DW_TAG_compile_unit || split_id(entries_) != id)
            continue;
        return dwarf_cu_info(at, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, &offset_size_) == 0;
    }
    return false;
}

std::uint64_t SplitUnit::address_at(std::uint64_t index) const {
    return base::ByteReader(bytes_from(addresses_, 8 * index)).read<std::uint64_t>();
}

/// An address, an offset or the index of a range list.
std::uint64_t SplitUnit::value_of(const Dwarf_Attribute& attribute) const {
    base::ByteReader reader(
        bytes_from(sections_.info, static_cast<std::uint64_t>(attribute.valp - sections_.info.data())));
    switch (attribute.form) {
        case DW_FORM_addrx:
        case DW_FORM_GNU_addr_index: return address_at(reader.uleb128());
        case DW_FORM_addrx1:
        case DW_FORM_addrx2:
        case DW_FORM_addrx3:
        case DW_FORM_addrx4: return address_at(read_number(reader, attribute.form - DW_FORM_addrx1 + 1));
        case DW_FORM_rnglistx: return reader.uleb128();
        case DW_FORM_addr: return reader.read<std::uint64_t>();
        default: return read_number(reader, offset_size_);
    }
}

std::vector<elf::AddressRange> SplitUnit::ranges_of(Dwarf_Die entry) const {
    Dwarf_Attribute low, high, list;
    if (dwarf_attr(&entry, DW_AT_ranges, &list) != nullptr)
        return version_ < 5 ? read_pairs(value_of(list)) : read_range_list(list);
    if (dwarf_attr(&entry, DW_AT_low_pc, &low) == nullptr || dwarf_attr(&entry, DW_AT_high_pc, &high) == nullptr)
        return {};
    const std::uint64_t start = value_of(low);
    const bool is_size = high.form == DW_FORM_data1 || high.form == DW_FORM_data2 || high.form == DW_FORM_data4 ||
                         high.form == DW_FORM_data8 || high.form == DW_FORM_udata;
    return {{start, is_size ? start + number_in(high) : value_of(high)}};
}

/// DWARF 4, section 2.17.3.
std::vector<elf::AddressRange> SplitUnit::read_pairs(std::uint64_t offset) const {
    std::vector<elf::AddressRange> ranges;
    base::ByteReader reader(bytes_from(pairs_, offset));
    for (std::uint64_t base = base_;;) {
        const auto start = reader.read<std::uint64_t>(), end = reader.read<std::uint64_t>();
        if (!reader.ok() || (start == 0 && end == 0)) return ranges;
        if (start == UINT64_MAX) {
            base = end;
        } else {
            ranges.push_back({base + start, base + end});
        }
    }
}

/// DWARF 5, sections 2.17.3 and 7.28.
std::vector<elf::AddressRange> SplitUnit::read_range_list(const Dwarf_Attribute& attribute) const {
    base::ByteReader reader(sections_.rnglists);
    std::uint64_t offset = value_of(attribute);
    if (attribute.form == DW_FORM_rnglistx) {
        const std::uint64_t header_size = offset_size_ == 4 ? 12 : 20;
        reader.seek(header_size + offset * offset_size_);
        offset = header_size + read_number(reader, offset_size_);
    }
    reader.seek(offset);
    std::vector<elf::AddressRange> ranges;
    const auto indexed = [&] { return address_at(reader.uleb128()); };
    const auto plain = [&] { return reader.read<std::uint64_t>(); };
    const auto add_sized = [&](std::uint64_t start) { ranges.push_back({start, start + reader.uleb128()}); };
    for (std::uint64_t base = base_;;) {
        switch (reader.read<std::uint8_t>()) {
            case DW_RLE_base_addressx: base = indexed(); break;
            case DW_RLE_base_address: base = plain(); break;
            case DW_RLE_startx_endx: ranges.push_back({indexed(), indexed()}); break;
            case DW_RLE_start_end: ranges.push_back({plain(), plain()}); break;
            case DW_RLE_startx_length: add_sized(indexed()); break;
            case DW_RLE_start_length: add_sized(plain()); break;
            case DW_RLE_offset_pair: ranges.push_back({base + reader.uleb128(), base + reader.uleb128()}); break;
            default: return ranges;
        }
    }
}

}  // namespace mpisample::symbols

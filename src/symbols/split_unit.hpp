#pragma once

#include <elfutils/libdw.h>

#include <memory>

#include "symbols/split_files.hpp"

namespace mpisample::symbols {

/// The file that a skeleton names for its entries, as the compiler wrote it. Empty for any other unit.
std::string_view split_file_name(Dwarf_Die unit);

/// The split unit that belongs to a skeleton unit. libdw opens it without the skeleton, and so cannot resolve its
/// addresses. That is done here.
class SplitUnit {
public:
    /// Null if no file has the unit of this build. `image` holds the skeleton. Throws base::Error.
    static std::unique_ptr<SplitUnit> find(Dwarf_Die skeleton, const elf::Image& image, const ModuleFiles& files,
                                           SplitFiles& split_files);

    Dwarf_Die entries() const { return entries_; }
    std::vector<elf::AddressRange> ranges_of(Dwarf_Die entry) const;

private:
    bool open(const SplitSections& sections, std::uint64_t id);
    std::uint64_t value_of(const Dwarf_Attribute& attribute) const;
    std::uint64_t address_at(std::uint64_t index) const;
    std::vector<elf::AddressRange> read_pairs(std::uint64_t offset) const;
    std::vector<elf::AddressRange> read_range_list(const Dwarf_Attribute& attribute) const;

    std::vector<std::uint8_t> framing_;
    std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
    std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
    Dwarf_Die entries_{};
    SplitSections sections_;
    Dwarf_Half version_ = 0;
    std::uint8_t offset_size_ = 0;

    // From the skeleton and its file.
    Elf64_Ehdr model_{};
    base::Bytes addresses_, pairs_;
    Dwarf_Addr base_ = 0;
};

}  // namespace mpisample::symbols

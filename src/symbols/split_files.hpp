#pragma once

// With -gsplit-dwarf a binary has only the skeleton of each unit. Its entries are in a .dwo file, in the object file,
// or in a .dwp package. libdw looks in too few places for them, and before 0.191 cannot read a package.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "symbols/module_files.hpp"

namespace mpisample::symbols {

/// One unit's part of each `.dwo` section.
struct SplitSections {
    base::Bytes info, abbrev, str, str_offsets, rnglists;
};

/// The files that may hold a module's split units. The bytes that it returns stay valid as long as it lives. Throws
/// base::Error.
class SplitFiles {
public:
    explicit SplitFiles(const ModuleFiles& files) : files_(files) {}

    std::optional<SplitSections> in_package(std::uint64_t id);

    /// One for each unit's section in the file. Type units have sections of their own.
    std::vector<SplitSections> in_file(const std::string& path);

    base::Bytes contents(const elf::Image& image, std::string_view section_name);

private:
    base::Bytes contents(const elf::Section& section);
    const elf::File* open(const std::string& path);
    SplitSections sections_of(const elf::Image& image);

    const ModuleFiles& files_;
    std::map<std::string, std::optional<elf::File>> opened_;
    std::map<const std::uint8_t*, std::vector<std::uint8_t>> unpacked_;
};

}  // namespace mpisample::symbols

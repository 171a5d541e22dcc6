#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <memory>

#include "elf/image.hpp"

namespace mpisample::symbols {

/// An image opened with libdw. Compressed sections are unpacked here: libdw would unpack all of them one after another,
/// needed or not, and before 0.189 it cannot read zstd.
class DwarfFile {
public:
    /// The image must outlive this object. Throws base::Error.
    DwarfFile(const elf::Image& image, bool needs_lines);

    Dwarf* get() const { return dwarf_.get(); }

private:
    base::Bytes unpack(const elf::Image& image, bool needs_lines);

    std::unique_ptr<std::uint8_t[]> unpacked_;
    std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
    std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
};

}  // namespace mpisample::symbols

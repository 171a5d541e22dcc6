#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "elf/image.hpp"

namespace mpisample::elf {

/// Lays out a new ELF file that holds the given sections, in order, starting with the null section. It uses only their
/// names and headers, and the caller writes the contents. Each loaded section keeps its address and gets a segment of
/// its own, so Image::bytes_at works as on the original.
class Extract {
public:
    Extract(const Elf64_Ehdr& model, const std::vector<Section>& sections);

    struct Piece {
        std::uint64_t offset = 0;
        base::Bytes bytes;
    };

    std::uint64_t size() const { return size_; }
    std::uint64_t offset_of(std::size_t section) const { return section_headers_[section].sh_offset; }

    /// Everything but the sections' contents. The ELF header comes last, so that a half-written file is not taken for
    /// ELF.
    std::vector<Piece> framing() const;

private:
    std::uint64_t place(std::uint64_t size);
    void place_headers();

    Elf64_Ehdr header_;
    std::vector<Elf64_Shdr> section_headers_;
    std::vector<Elf64_Phdr> segments_;
    std::string names_;
    std::uint64_t size_ = sizeof(Elf64_Ehdr);
};

/// Whether a DWARF section is needed for function names, inlined calls and lines: `.debug_info` is, `.debug_loc` is
/// not.
bool is_naming_dwarf(std::string_view section_name);

}  // namespace mpisample::elf

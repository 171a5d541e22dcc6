#include "elf/kept_sections.hpp"

#include <utility>

#include "elf/extract.hpp"
#include "elf/references.hpp"

namespace mpisample::elf {
namespace {

bool gives_symbols(const Section& section, bool has_packed_relocations) {
    const std::uint32_t type = section.header.sh_type;
    if (type == SHT_SYMTAB || type == SHT_DYNSYM || type == SHT_STRTAB) return true;
    if (section.name == ".note.gnu.build-id") return true;  // In a dwz file it lacks SHF_ALLOC.
    if (type == SHT_NOTE || type == SHT_RELA) return (section.header.sh_flags & SHF_ALLOC) != 0;
    // A packed relocation's addend is stored in the word that it relocates, so the data sections are needed too.
    if (section.name == ".relr.dyn" || section.name.starts_with(".data")) return has_packed_relocations;
    return section.name.starts_with(".plt") || section.name == ".iplt" || section.name == ".eh_frame" ||
           section.name == ".gnu_debuglink" || section.name == ".gnu_debugdata";
}

void leave_out(Section& section) {
    section.bytes = {};
    section.header.sh_type = SHT_NOBITS;
    section.header.sh_flags &= ~Elf64_Xword{SHF_COMPRESSED};
}

}  // namespace

std::uint64_t kept_size(const Image& image, Detail detail) {
    const KeptSections sections(image, detail);
    std::uint64_t size = 0;
    for (const Section& section : sections.get()) size += section.bytes.size();
    return size;
}

KeptSections::KeptSections(const Image& image, Detail detail)
    : image_(image),
      lacks_references_(detail == Detail::everything && image.section(".symtab") == nullptr),
      sections_(image.sections()) {
    const bool packed = image.section(".relr.dyn") != nullptr;
    for (Section& section : sections_) {
        const bool wanted =
            gives_symbols(section, packed) || (detail == Detail::everything && is_naming_dwarf(section.name));
        if (!wanted || section.bytes.empty()) leave_out(section);
    }
}

void KeptSections::add_references(const std::function<void()>& after_each_piece) {
    if (!std::exchange(lacks_references_, false)) return;
    references_ = encode_references(scan_references(image_, after_each_piece));
    if (references_.empty()) return;
    sections_.push_back({references_section, {0, SHT_PROGBITS, 0, 0, 0, references_.size(), 0, 0, 1, 0}, references_});
}

}  // namespace mpisample::elf

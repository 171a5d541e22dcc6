#include <algorithm>
#include <catch2/catch.hpp>
#include <cstddef>

#include "elf/file.hpp"
#include "elf/references.hpp"

using namespace mpisample;

namespace {

bool has_known_relocation(const elf::Image& image) {
    return std::ranges::any_of(
        image.relocations(), [](const elf::Relocation& each) { return each.kind == arch::RelocationKind::jump_slot; });
}

/// The same file as if it were for RISC-V, whose CIEs have the return address in column 1.
std::vector<std::uint8_t> as_foreign(const elf::Image& image) {
    std::vector<std::uint8_t> bytes(image.file().begin(), image.file().end());
    bytes[offsetof(Elf64_Ehdr, e_machine)] = EM_RISCV;
    constexpr std::size_t column_in_cie = 14;  // After the length, the id, the version, "zR" and two alignments.
    const std::size_t cie = image.section(".eh_frame")->header.sh_offset;
    REQUIRE(elf::string_at(bytes, cie + 9) == "zR");
    bytes[cie + column_in_cie] = 1;
    return bytes;
}

}  // namespace

TEST_CASE("a file of an unknown CPU keeps its functions, and its code is not taken for ours") {
    const elf::File file = elf::File::open(MPISAMPLE_SYSTEM_LIBRARIES "libc.so.6").value();
    const std::vector<std::uint8_t> bytes = as_foreign(file.image);
    const elf::Image foreign = elf::Image::parse(bytes).value();

    REQUIRE(elf::function_ranges(file.image).size() > 1000);
    CHECK(elf::function_ranges(foreign).size() == elf::function_ranges(file.image).size());
    CHECK(has_known_relocation(file.image));
    CHECK_FALSE(has_known_relocation(foreign));
    CHECK_FALSE(elf::scan_references(file.image).empty());
    CHECK(elf::scan_references(foreign).empty());
}

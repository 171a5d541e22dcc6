#include "elf/excerpt.hpp"
#include "elf/file.hpp"
#include "elf/identity.hpp"
#include "elf/references.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace mpisample;
    const base::Bytes bytes(data, size);
    elf::identify(bytes);
    elf::decode_references(bytes);
    if (const auto image = elf::Image::parse(bytes)) {
        image->symbols(SHT_SYMTAB);
        image->relocations();
        elf::function_ranges(*image);
        if (elf::Excerpt::is_possible(*image))
            elf::Excerpt(*image).parts_for(std::vector<std::uint64_t>{0x1020, 0x1100, image->header().e_entry});
        elf::debug_link(*image);
        elf::encode_references(elf::scan_references(*image));
    }
    return 0;
}

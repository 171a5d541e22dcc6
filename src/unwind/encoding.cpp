#include "unwind/encoding.hpp"

#include <dwarf.h>

namespace mpisample::unwind {
namespace {

std::uint64_t read_number(base::ByteReader& reader, unsigned format) {
    switch (format) {
        case DW_EH_PE_absptr:
        case DW_EH_PE_udata8:
        case DW_EH_PE_sdata8: return reader.read<std::uint64_t>();
        case DW_EH_PE_uleb128: return reader.uleb128();
        case DW_EH_PE_udata2: return reader.read<std::uint16_t>();
        case DW_EH_PE_udata4: return reader.read<std::uint32_t>();
        case DW_EH_PE_sleb128: return reader.sleb128();
        case DW_EH_PE_sdata2: return reader.read<std::int16_t>();
        case DW_EH_PE_sdata4: return reader.read<std::int32_t>();
        default: reader.fail(); return 0;
    }
}

}  // namespace

std::uint64_t read_encoded(base::ByteReader& reader, std::uint8_t encoding, std::uint64_t origin) {
    if (encoding == DW_EH_PE_omit) return 0;
    if (encoding == DW_EH_PE_aligned) {
        reader.take(-(origin + reader.position()) % 8);
        return reader.read<std::uint64_t>();
    }
    const std::uint64_t here = origin + reader.position();
    const std::uint64_t number = read_number(reader, encoding & 0x0fU);
    switch (encoding & 0x70U) {
        // On 64-bit Linux, the bases of textrel and datarel are 0.
        case DW_EH_PE_textrel:
        case DW_EH_PE_datarel:
        case DW_EH_PE_absptr: return number;
        case DW_EH_PE_pcrel: return number == 0 ? 0 : here + number;
        default: reader.fail(); return 0;
    }
}

}  // namespace mpisample::unwind

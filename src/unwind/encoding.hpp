#pragma once

#include <cstdint>

#include "base/byte_reader.hpp"

namespace mpisample::unwind {

/// Reads a pointer in one of the DW_EH_PE encodings (LSB Core, "DWARF Exception Header Encoding"). `origin` is the
/// address of the reader's first byte. An indirect pointer is not followed, and a null one stays null. An encoding that
/// Linux's toolchains do not use fails the reader.
std::uint64_t read_encoded(base::ByteReader& reader, std::uint8_t encoding, std::uint64_t origin);

}  // namespace mpisample::unwind

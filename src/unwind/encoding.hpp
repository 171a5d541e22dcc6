#pragma once

#include <cstdint>

#include "base/byte_reader.hpp"

namespace mpisample::unwind {

/// Reads a pointer in one of the DW_EH_PE encodings, from bytes whose first has the address `origin`. An indirect
/// pointer is not followed, and a null one stays null. Fails the reader on an encoding that Linux's toolchains do not
/// use.
std::uint64_t read_encoded(base::ByteReader& reader, std::uint8_t encoding, std::uint64_t origin);

}  // namespace mpisample::unwind

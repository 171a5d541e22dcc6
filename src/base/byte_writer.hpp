#pragma once

// The counterpart of ByteReader: appends values to a buffer in the encodings that it reads.

#include <cstdint>
#include <iterator>
#include <vector>

#include "base/file.hpp"
#include "base/varint.hpp"

namespace mpisample::base {

using Buffer = std::vector<std::uint8_t>;

inline void put_number(Buffer& out, std::uint64_t value) {
    put_varint(std::back_inserter(out), value);
}

inline void append(Buffer& out, Bytes bytes) {
    out.insert(out.end(), bytes.begin(), bytes.end());
}

/// Appends the length as a varint, and then the bytes.
inline void put_bytes(Buffer& out, Bytes bytes) {
    put_number(out, bytes.size());
    append(out, bytes);
}

}  // namespace mpisample::base

#pragma once

// Numbers and texts, as chunks hold them.

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_reader.hpp"
#include "base/byte_writer.hpp"
#include "base/file.hpp"
#include "format/layout.hpp"

namespace mpisample::format {

using base::append;
using base::Buffer;
using base::put_bytes;
using base::put_number;
using base::unzigzag;
using base::zigzag;

inline void put_signed(Buffer& out, std::int64_t value) {
    put_number(out, zigzag(value));
}

inline std::int64_t clamp_time(std::int64_t time_ns) {
    return std::clamp(time_ns, -limit::time_ns, limit::time_ns);
}

inline void put_time(Buffer& out, std::int64_t time_ns) {
    put_signed(out, clamp_time(time_ns));
}

inline void put_text(Buffer& out, std::string_view text) {
    put_bytes(out, base::bytes_of(text.substr(0, limit::text)));
}

/// A value out of range fails the reader and gives zero, as a read past the end does.
class FieldReader : public base::ByteReader {
public:
    using ByteReader::ByteReader;

    std::uint64_t number(std::uint64_t most) { return checked(uleb128(), most); }
    std::uint32_t number32() { return static_cast<std::uint32_t>(number(UINT32_MAX)); }
    std::int64_t signed_number() { return unzigzag(uleb128()); }
    std::int64_t time() { return unzigzag(number(zigzag(limit::time_ns))); }
    base::Bytes bytes() { return take(uleb128()); }

    std::string text() {
        const base::Bytes characters = take(number(limit::text));
        return {characters.begin(), characters.end()};
    }

    std::uint64_t checked(std::uint64_t value, std::uint64_t most) {
        if (value <= most) return value;
        fail();
        return 0;
    }
};

}  // namespace mpisample::format

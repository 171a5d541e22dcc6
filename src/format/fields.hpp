#pragma once

// Numbers and texts, as chunks hold them.

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_reader.hpp"
#include "base/file.hpp"
#include "base/varint.hpp"
#include "format/layout.hpp"

namespace mpisample::format {

using Buffer = std::vector<std::uint8_t>;

using base::unzigzag;
using base::zigzag;

inline void put_number(Buffer& out, std::uint64_t value) {
    base::put_varint(std::back_inserter(out), value);
}

inline void put_signed(Buffer& out, std::int64_t value) {
    put_number(out, zigzag(value));
}

inline std::int64_t clamp_time(std::int64_t time_ns) {
    return std::clamp(time_ns, -limit::time_ns, limit::time_ns);
}

inline void put_time(Buffer& out, std::int64_t time_ns) {
    put_signed(out, clamp_time(time_ns));
}

inline void append(Buffer& out, base::Bytes bytes) {
    out.insert(out.end(), bytes.begin(), bytes.end());
}

inline void put_bytes(Buffer& out, base::Bytes bytes) {
    put_number(out, bytes.size());
    append(out, bytes);
}

inline void put_text(Buffer& out, std::string_view text) {
    put_bytes(out, {reinterpret_cast<const std::uint8_t*>(text.data()), std::min(text.size(), limit::text)});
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

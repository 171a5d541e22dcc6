#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace mpisample::base {

/// Bounds-checked little-endian reads of untrusted bytes. A read past the end returns zero and leaves ok() false from
/// then on, so a parser can check once after several reads. It neither allocates nor throws, and is async-signal-safe.
class ByteReader {
public:
    ByteReader() = default;
    explicit ByteReader(std::span<const std::uint8_t> bytes) : bytes_(bytes) {}

    bool ok() const { return ok_; }
    std::size_t position() const { return position_; }
    std::size_t remaining() const { return bytes_.size() - position_; }

    void fail() {
        ok_ = false;
        position_ = bytes_.size();
    }

    void seek(std::uint64_t position) {
        if (!ok_ || position > bytes_.size()) return fail();
        position_ = position;
    }

    std::span<const std::uint8_t> take(std::uint64_t size) {
        if (size > remaining()) {
            fail();
            return {};
        }
        position_ += size;
        return bytes_.subspan(position_ - size, size);
    }

    template <typename Value>
    Value read() {
        Value value{};
        if (const auto bytes = take(sizeof value); !bytes.empty()) std::memcpy(&value, bytes.data(), sizeof value);
        return value;
    }

    std::uint64_t uleb128() {
        unsigned bits = 0;
        return leb128(bits);
    }

    std::int64_t sleb128() {
        unsigned bits = 0;
        std::uint64_t value = leb128(bits);
        if (bits > 0 && bits < 64 && (value >> (bits - 1)) != 0) value |= ~std::uint64_t{0} << bits;
        return static_cast<std::int64_t>(value);
    }

private:
    std::uint64_t leb128(unsigned& bits) {
        std::uint64_t value = 0;
        while (bits < 64 && position_ < bytes_.size()) {
            const std::uint8_t byte = bytes_[position_++];
            value |= std::uint64_t{byte & 0x7fU} << bits;
            bits += 7;
            if (byte < 0x80) return value;
        }
        fail();
        return 0;
    }

    std::span<const std::uint8_t> bytes_;
    std::size_t position_ = 0;
    bool ok_ = true;
};

}  // namespace mpisample::base

#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

#include "runtimes/python_layouts.hpp"
#include "runtimes/python_memory.hpp"

namespace mpisample::runtimes::python {

constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/// A copy of a `str`, or of its beginning. Valid when zero-filled.
class Text {
public:
    template <class Memory>
    void read(Fields<Memory>& fields, const Layout& layout, std::uint64_t address) {
        constexpr unsigned compact = 0x20, ascii = 0x40;
        const unsigned state = fields.template get<std::uint8_t>(address + text_state);
        width_ = std::clamp(state >> 2 & 7, 1U, 4U);
        // Only a subclass of str keeps its characters elsewhere.
        const std::uint64_t length = (state & compact) != 0 ? fields.get(address + object_size) : 0;
        size_ = std::min<std::uint64_t>(length, most_bytes / width_) * width_;
        words_[size_ / 8] = 0;
        if (size_ != 0)
            fields.copy(address + ((state & ascii) != 0 ? layout.text.ascii : layout.text.other), words_.data(), size_);
        hash_ = mix(width_, size_ << 3);
        for (std::size_t i = 0; i <= size_ / 8; ++i) hash_ = mix(hash_, words_[i]);
    }

    std::uint64_t hash() const { return hash_; }

    std::string_view utf8() {
        char* end = utf8_.data();
        for (std::size_t at = 0; at < size_; at += width_) {
            std::uint32_t point = 0;
            std::memcpy(&point, reinterpret_cast<const char*>(words_.data()) + at, width_);
            // Python represents a byte of a file name that is not valid UTF-8 as a lone surrogate (PEP 383). Restore
            // the byte.
            if (point < 0x80 || point - 0xdc80 < 0x80) {
                *end++ = static_cast<char>(point);
                continue;
            }
            unsigned more = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
            *end++ = static_cast<char>(0xff80U >> more | point >> 6 * more);
            while (more-- > 0) *end++ = static_cast<char>(0x80 | (point >> 6 * more & 0x3f));
        }
        return {utf8_.data(), static_cast<std::size_t>(end - utf8_.data())};
    }

private:
    static constexpr std::size_t most_bytes = 1024;

    unsigned width_;
    std::size_t size_;
    std::uint64_t hash_;
    std::array<std::uint64_t, most_bytes / 8 + 1> words_;
    std::array<char, 2 * most_bytes> utf8_;
};

}  // namespace mpisample::runtimes::python

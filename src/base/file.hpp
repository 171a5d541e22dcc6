#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace mpisample::base {

using Bytes = std::span<const std::uint8_t>;

inline Bytes bytes_of(std::string_view text) {
    return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

/// Owns a file descriptor.
class Descriptor {
public:
    Descriptor() = default;
    explicit Descriptor(int fd) : fd_(fd) {}
    Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(fd_, other.fd_);
        return *this;
    }
    ~Descriptor();

    int get() const { return fd_; }
    explicit operator bool() const { return fd_ >= 0; }

    /// Use this for a file that was written, since NFS may report a full disk or quota only at close. Returns false,
    /// with errno set, on failure.
    [[nodiscard]] bool close();

private:
    int fd_ = -1;
};

/// Owns a memory mapping.
class Mapping {
public:
    Mapping() = default;
    Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
    Mapping& operator=(Mapping&& other) noexcept {
        std::swap(bytes_, other.bytes_);
        return *this;
    }
    ~Mapping();

    /// All three return an empty mapping, with errno set, on failure.
    static Mapping read_only(int fd);
    static Mapping shared(int fd, std::size_t size, std::uint64_t offset = 0);
    static Mapping zeros(std::size_t size);  ///< Anonymous memory, whose pages are allocated when they are written.

    std::span<std::uint8_t> bytes() const { return bytes_; }
    explicit operator bool() const { return !bytes_.empty(); }

private:
    Mapping(void* address, std::size_t size);
    std::span<std::uint8_t> bytes_;
};

/// Drops the resident pages of a mapped file, which count towards this process's memory use. The mapping stays valid.
void release_pages(std::span<std::uint8_t> mapped);

/// Both return an empty descriptor, with errno set, on failure.
Descriptor open_for_reading(const std::string& path);
Descriptor memory_file();

/// Reads a whole file, even one under /proc that reports a size of 0. Returns nothing, with errno set, on failure.
std::optional<std::string> read_file(const std::string& path);

/// False, with errno set, if not all could be written.
bool write_all(int fd, Bytes bytes);

}  // namespace mpisample::base

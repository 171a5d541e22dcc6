#pragma once

#include <memory>
#include <string>

#include "base/file.hpp"

namespace mpisample::format {

/// Reads a file through a buffer that slides over it. It is not mapped, because parallel file systems serve a few large
/// reads far better, and because a file that shrinks under a mapping kills its reader with SIGBUS.
class Source {
public:
    /// Offers at most `size` bytes, and reads `window` at a time. Throws base::Error.
    Source(const std::string& path, std::uint64_t size, std::size_t window);
    explicit Source(base::Bytes bytes);

    const std::string& name() const { return name_; }
    std::uint64_t size() const { return size_; }

    /// Valid until the next call. Fewer bytes than asked for where the file ends or cannot be read.
    base::Bytes view(std::uint64_t offset, std::size_t size);

private:
    void fill(std::uint64_t offset, std::size_t size);

    std::string name_;
    base::Descriptor file_;
    std::uint64_t size_ = 0;
    std::size_t window_size_ = 0;
    std::unique_ptr<std::uint8_t[]> storage_;
    std::size_t capacity_ = 0;
    base::Bytes window_;
    std::uint64_t window_offset_ = 0;
};

}  // namespace mpisample::format

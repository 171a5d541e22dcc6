#include "format/source.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.hpp"

namespace mpisample::format {

Source::Source(const std::string& path, std::uint64_t size, std::size_t window)
    : name_(path), file_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)), window_size_(window) {
    struct stat status {};
    if (!file_ || fstat(file_.get(), &status) != 0) {
        throw base::Error(fmt::format("cannot read {}: {}", path, base::errno_text(errno)));
    }
    if (!S_ISREG(status.st_mode)) throw base::Error(path + " is not a sample file: it is not a regular file");
    size_ = std::min<std::uint64_t>(size, status.st_size);
}

Source::Source(base::Bytes bytes) : name_("the input"), size_(bytes.size()), window_(bytes) {}

base::Bytes Source::view(std::uint64_t offset, std::size_t size) {
    if (offset >= size_) return {};
    size = std::min<std::uint64_t>(size, size_ - offset);
    if (offset < window_offset_ || offset + size > window_offset_ + window_.size()) {
        fill(offset, std::min<std::uint64_t>(std::max(size, window_size_), size_ - offset));
    }
    const base::Bytes rest = window_.subspan(offset - window_offset_);
    return rest.first(std::min(size, rest.size()));
}

void Source::fill(std::uint64_t offset, std::size_t size) {
    if (size > capacity_) {
        storage_ = std::make_unique_for_overwrite<std::uint8_t[]>(size);
        capacity_ = size;
    }
    std::size_t filled = 0;
    while (filled < size) {
        const ssize_t got = pread(file_.get(), &storage_[filled], size - filled, static_cast<off_t>(offset + filled));
        if (got == 0 || (got < 0 && errno != EINTR)) break;
        if (got > 0) filled += static_cast<std::size_t>(got);
    }
    window_ = {storage_.get(), filled};
    window_offset_ = offset;
}

}  // namespace mpisample::format

#include "base/file.hpp"

#include <fcntl.h>
#include <linux/memfd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace mpisample::base {

Descriptor::~Descriptor() {
    if (fd_ < 0) return;
    const int saved = errno;
    ::close(fd_);
    errno = saved;
}

bool Descriptor::close() {
    return ::close(std::exchange(fd_, -1)) == 0 || errno == EINTR;
}

Mapping::Mapping(void* address, std::size_t size) {
    if (address != MAP_FAILED) bytes_ = {static_cast<std::uint8_t*>(address), size};
}

Mapping::~Mapping() {
    if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

Mapping Mapping::read_only(int fd) {
    struct stat status {};
    if (fstat(fd, &status) != 0) return {};
    const auto size = static_cast<std::size_t>(status.st_size);
    return {mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0), size};
}

Mapping Mapping::shared(int fd, std::size_t size, std::uint64_t offset) {
    return {mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, static_cast<off_t>(offset)), size};
}

Mapping Mapping::zeros(std::size_t size) {
    return {mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0), size};
}

void release_pages(std::span<std::uint8_t> mapped) {
    madvise(mapped.data(), mapped.size(), MADV_DONTNEED);
}

Descriptor open_for_reading(const std::string& path) {
    return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

Descriptor memory_file() {
    // glibc has a function for it only from 2.27 on.
    return Descriptor(static_cast<int>(syscall(SYS_memfd_create, "mpisample", MFD_CLOEXEC)));
}

std::optional<std::string> read_file(const std::string& path) {
    const Descriptor file = open_for_reading(path);
    if (!file) return std::nullopt;
    std::string text;
    std::array<char, 16384> block;
    for (;;) {
        const ssize_t size = read(file.get(), block.data(), block.size());
        if (size == 0) return text;
        if (size > 0) text.append(block.data(), static_cast<std::size_t>(size));
        if (size < 0 && errno != EINTR) return std::nullopt;
    }
}

bool write_all(int fd, Bytes bytes) {
    while (!bytes.empty()) {
        const ssize_t size = write(fd, bytes.data(), bytes.size());
        if (size < 0 && errno != EINTR) return false;
        if (size > 0) bytes = bytes.subspan(static_cast<std::size_t>(size));
    }
    return true;
}

}  // namespace mpisample::base

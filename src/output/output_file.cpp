#include "mpisample/output/output_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "mpisample/base/error.hpp"

namespace mpisample::output {
namespace {

constexpr std::size_t output_buffer_size = 1 << 18;

/// Devices, pipes and links such as /dev/stdout have to be written in place.
bool can_replace(const std::string& path) {
    struct stat status {};
    if (lstat(path.c_str(), &status) != 0) return errno == ENOENT;
    return S_ISREG(status.st_mode) && access(path.c_str(), W_OK) == 0;
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(path == "-" ? "" : std::move(path)) {
    if (path_.empty()) return;
    if (can_replace(path_)) {
        const std::string temporary = fmt::format("{}.{}.tmp", path_, getpid());
        file_ = base::Descriptor(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
        if (file_) temporary_ = temporary;
    }
    if (!file_) file_ = base::Descriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    if (!file_) fail();
}

OutputFile::~OutputFile() {
    if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::write(std::string_view text) {
    buffer_ += text;
    if (buffer_.size() >= output_buffer_size) drain();
}

void OutputFile::commit() {
    drain();
    if (temporary_.empty()) return;
    // Network file systems report a full disk only when a descriptor is closed.
    if (const int copy = dup(file_.get()); copy >= 0 && close(copy) != 0) fail();
    if (std::rename(temporary_.c_str(), path_.c_str()) != 0) fail();
    temporary_.clear();
}

void OutputFile::drain() {
    const base::Bytes bytes(reinterpret_cast<const std::uint8_t*>(buffer_.data()), buffer_.size());
    if (!base::write_all(file_ ? file_.get() : STDOUT_FILENO, bytes)) fail();
    buffer_.clear();
}

void OutputFile::fail() const {
    const std::string cause = base::errno_text(errno);
    throw base::Error(fmt::format("cannot write {}: {}. Choose another place with -o.",
                                  path_.empty() ? "to standard output" : path_, cause));
}

}  // namespace mpisample::output

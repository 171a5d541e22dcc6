#include "elf/kept_file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <memory>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "elf/file.hpp"
#include "elf/keep.hpp"
#include "elf/other_runs.hpp"

namespace mpisample::elf {
namespace {

std::uint64_t bytes_kept_in(const std::string& folder) {
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
    if (!listing) throw base::Error(base::errno_text(errno));
    std::uint64_t total = 0;
    while (const dirent* entry = readdir(listing.get())) {
        // Kernel symbols are small, and there is only one file per node. A pending link is counted under its final
        // name.
        const std::string_view name = entry->d_name;
        if (name.ends_with(".kernel") || name.ends_with(OtherRuns::pending_suffix)) continue;
        struct stat status {};
        if (fstatat(dirfd(listing.get()), entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
            total += static_cast<std::uint64_t>(status.st_size);
    }
    return total;
}

/// Exceeding `ulimit -f` would raise SIGXFSZ.
bool within_file_size_limit(std::uint64_t size) {
    return size <= base::soft_limit(RLIMIT_FSIZE);
}

}  // namespace

base::Descriptor create_kept_file(const std::string& path, int flags) {
    const auto create = [&] { return base::Descriptor(open(path.c_str(), flags | O_CREAT | O_CLOEXEC, 0666)); };
    base::Descriptor file = create();
    if (file || errno != ENOENT) return file;
    mkdir(folder_of(path).c_str(), 0777);
    return create();
}

KeptFile::KeptFile(std::string path)
    : path_(std::move(path)), file_(create_kept_file(path_, O_WRONLY | O_EXCL)), open_error_(errno) {}

void KeptFile::resize(std::uint64_t size) {
    if (ftruncate(file_.get(), static_cast<off_t>(size)) != 0) throw base::Error(base::errno_text(errno));
    size_ = size;
}

bool KeptFile::reserve(std::uint64_t size, std::uint64_t limit) {
    if (!file_) throw base::Error(base::errno_text(open_error_));
    if (size > limit) return false;
    if (!within_file_size_limit(size)) throw base::Error(base::errno_text(EFBIG));
    // Grow first and count afterwards. Then, of two ranks that do so at once, at least one sees the other's share.
    const std::uint64_t before = size_;
    resize(size);
    if (bytes_kept_in(folder_of(path_)) <= limit) return true;
    resize(before);
    return false;
}

void KeptFile::write(std::uint64_t offset, base::Bytes bytes) {
    if (bytes.empty()) return;
    if (lseek(file_.get(), static_cast<off_t>(offset), SEEK_SET) >= 0 && base::write_all(file_.get(), bytes)) return;
    const int error = errno;
    resize(0);
    throw base::Error(base::errno_text(error));
}

void KeptFile::close() {
    if (file_.close()) return;
    const int error = errno;
    give_up_copy(path_);
    throw base::Error(base::errno_text(error));
}

void KeptFile::reopen() {
    file_ = base::Descriptor(open(path_.c_str(), O_WRONLY | O_CLOEXEC));
    struct stat status {};
    if (!file_ || fstat(file_.get(), &status) != 0) throw base::Error(base::errno_text(errno));
    if (static_cast<std::uint64_t>(status.st_size) != size_) throw base::Error("what was kept has been removed");
}

void give_up_copy(const std::string& path) {
    // Replace the file. Truncating it would give a SIGBUS to any reader that has it mapped.
    if (unlink(path.c_str()) == 0) create_kept_file(path, O_WRONLY | O_EXCL);
}

}  // namespace mpisample::elf

#include "output/output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <random>

#include "base/error.hpp"
#include "base/text.hpp"
#include "output/recordings.hpp"

namespace mpisample::output {
namespace {

constexpr std::size_t output_buffer_size = 1 << 18;
constexpr const char* access_list_attribute = "system.posix_acl_access";

/// N, if `link` is /proc/self/fd/N, by whatever path.
std::optional<int> own_descriptor(const std::filesystem::path& link) {
    std::error_code ignored;
    if (!std::filesystem::equivalent(link.parent_path(), "/proc/self/fd", ignored)) return std::nullopt;
    return base::parse_integer<int>(link.filename().native());
}

/// Where symbolic links lead, even if nothing is there yet. It stops at one of our descriptors.
std::filesystem::path end_of_links(std::filesystem::path path) {
    constexpr int most_links = 40;
    for (int links = 0; links < most_links && !own_descriptor(path); ++links) {
        std::error_code error;
        const std::filesystem::path next = std::filesystem::read_symlink(path, error);
        if (error) break;
        path = path.parent_path() / next;
    }
    return path;
}

/// Gives a new file the owner and mode of the one that it will replace. False if a rename would still lose something:
/// hard links, the owner or an ACL.
bool take_on_identity(int file, int old_file) {
    struct stat old {};
    if (fstat(old_file, &old) != 0 || old.st_nlink > 1) return false;
    if (fgetxattr(old_file, access_list_attribute, nullptr, 0) > 0) return false;
    fremovexattr(file, access_list_attribute);  // It may have inherited one from the folder.
    return fchown(file, old.st_uid, old.st_gid) == 0 && fchmod(file, old.st_mode & ALLPERMS) == 0;
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(path == "-" ? "" : std::move(path)) {
    // Exceeding `ulimit -f` is then an ordinary write error, after which the temporary is removed.
    std::signal(SIGXFSZ, SIG_IGN);
    const std::string given = path_.empty() ? "/proc/self/fd/1" : path_;
    struct stat status {};
    const bool exists = stat(given.c_str(), &status) == 0;
    if (!exists && errno != ENOENT && !path_.empty()) fail();
    if (S_ISREG(status.st_mode)) refuse_to_overwrite_recording(given, path_.empty() ? "standard output" : path_);

    target_ = end_of_links(given);
    if (const auto descriptor = path_.empty() ? STDOUT_FILENO : own_descriptor(target_)) {
        // Reopening the file would undo the shell's `>>`. Closing a duplicate reports write errors just as the original
        // would.
        file_ = base::Descriptor(fcntl(*descriptor, F_DUPFD_CLOEXEC, 0));
    } else if (exists && !S_ISREG(status.st_mode)) {
        file_ = base::Descriptor(open(path_.c_str(), O_WRONLY | O_CLOEXEC));
    } else {
        if (exists) old_file_ = base::Descriptor(open(path_.c_str(), O_WRONLY | O_CLOEXEC));
        if (exists && !old_file_) fail();
        const bool is_beside = create_temporary(std::filesystem::path(target_).parent_path());
        if (!is_beside && exists) {
            std::error_code ignored;
            create_temporary(std::filesystem::temp_directory_path(ignored));
        }
        can_rename_ = is_beside && (!exists || take_on_identity(file_.get(), old_file_.get()));
    }
    if (!file_) fail();
}

OutputFile::~OutputFile() {
    if (!temporary_.empty()) unlink(temporary_.c_str());
}

bool OutputFile::create_temporary(const std::string& folder) {
    // Shards on several hosts may have the same pid.
    const std::string path =
        std::filesystem::path(folder) / fmt::format(".mpisample-{}-{:08x}.tmp", getpid(), std::random_device()());
    file_ = base::Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, old_file_ ? 0600 : 0666));
    if (file_) temporary_ = path;
    return static_cast<bool>(file_);
}

void OutputFile::write(std::string_view text) {
    buffer_ += text;
    if (buffer_.size() >= output_buffer_size) drain();
}

void OutputFile::commit() {
    drain();
    if (!file_.close()) fail();
    if (temporary_.empty()) return;
    if (can_rename_ && std::rename(temporary_.c_str(), target_.c_str()) == 0) return temporary_.clear();
    if (!old_file_) fail();
    copy_into_old_file();
}

void OutputFile::copy_into_old_file() {
    const base::Descriptor source = base::open_for_reading(temporary_);
    struct stat status {};
    if (!source || fstat(source.get(), &status) != 0) fail();
    if (status.st_size != 0) {
        const base::Mapping result = base::Mapping::read_only(source.get());
        if (!result) fail();
        // Reserve the space first, so that a full disk leaves the old content intact.
        const bool has_room = fallocate(old_file_.get(), FALLOC_FL_KEEP_SIZE, 0, status.st_size) == 0;
        if (!has_room && (errno == ENOSPC || errno == EDQUOT)) fail();
        if (!base::write_all(old_file_.get(), result.bytes())) fail();
    }
    if (ftruncate(old_file_.get(), status.st_size) != 0 || !old_file_.close()) fail();
}

void OutputFile::drain() {
    const base::Bytes bytes = base::bytes_of({buffer_.data(), buffer_.size()});
    if (!base::write_all(file_.get(), bytes)) fail();
    buffer_.clear();
}

void OutputFile::fail() const {
    const std::string cause = base::errno_text(errno);
    throw base::Error(fmt::format("cannot write {}: {}. Choose another place with -o.",
                                  path_.empty() ? "to standard output" : path_, cause));
}

void write_file(std::string path, std::string_view text) {
    OutputFile file(std::move(path));
    file.write(text);
    file.commit();
}

}  // namespace mpisample::output

#pragma once

#include <cerrno>
#include <cstdint>
#include <string>

#include "base/file.hpp"

namespace mpisample::elf {

/// Opens a file in the folder of kept files, and makes that folder if it is missing.
base::Descriptor create_kept_file(const std::string& path, int flags);

/// One file in the folder of kept files, which all ranks share without communicating. The rank that creates the file
/// owns it, and reserves its share of the size limit by growing it. An abandoned file stays behind empty, so that no
/// other rank tries again.
class KeptFile {
public:
    explicit KeptFile(std::string path);

    const std::string& path() const { return path_; }
    std::uint64_t size() const { return size_; }

    bool claimed_by_another() const { return !file_ && open_error_ == EEXIST; }

    /// Grows the file to `size` if the folder then stays within the limit. Throws base::Error.
    bool reserve(std::uint64_t size, std::uint64_t limit);

    /// On failure, both empty the file and throw base::Error.
    void write(std::uint64_t offset, base::Bytes bytes);
    void close();

    /// Opens the file again after close(). Throws base::Error, also if the file has been emptied meanwhile.
    void reopen();

private:
    void resize(std::uint64_t size);

    std::string path_;
    base::Descriptor file_;
    int open_error_;
    std::uint64_t size_ = 0;
};

}  // namespace mpisample::elf

#pragma once

// The file in which one rank keeps its excerpts of all huge binaries. docs/format.md gives the bytes.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "elf/file.hpp"
#include "elf/kept_file.hpp"

namespace mpisample::elf {

constexpr std::string_view excerpts_magic = "\x89MPX\r\n\x1a\1";
constexpr std::string_view excerpts_extension = ".excerpts";

class ExcerptWriter {
public:
    /// Makes a file of a new name in the folder of kept files.
    explicit ExcerptWriter(const std::string& folder);

    const std::string& path() const { return file_.path(); }

    /// Adds parts of `binary`, which are in its order. False if all files in the folder would then pass the limit.
    /// Throws base::Error.
    bool append(const std::string& id, base::Bytes binary, const std::vector<base::Bytes>& parts, std::uint64_t limit);

private:
    KeptFile file_;
    std::uint64_t written_ = 0;
};

/// A binary that was put together from excerpts. It is blank between the parts, and lacks the sections that have none.
struct ExcerptedFile {
    File file;
    std::vector<base::Bytes> parts;

    /// Whether that file has all these parts, and so gives the same names and more.
    bool is_part_of(const Image& whole) const;
};

/// From the excerpts of all ranks of these runs. Nothing if they have none for this id. What is damaged, or was
/// not written to its end, is left out.
std::optional<ExcerptedFile> read_excerpts(const std::vector<std::string>& run_folders, const std::string& id);

}  // namespace mpisample::elf

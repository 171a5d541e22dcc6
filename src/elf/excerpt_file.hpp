#pragma once

// The file in which one rank stores its excerpts of all huge binaries. docs/format.md describes the format.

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
    /// Creates a file with a random name in the run's folder of kept files.
    explicit ExcerptWriter(const std::string& folder);

    const std::string& path() const { return file_.path(); }

    /// Appends parts of `binary`, which must be in order of offset. Returns false if the files in the folder would then
    /// exceed the limit together. Throws base::Error.
    bool append(const std::string& id, base::Bytes binary, const std::vector<base::Bytes>& parts, std::uint64_t limit);

private:
    KeptFile file_;
    std::uint64_t written_ = 0;
};

/// A binary that was reassembled from excerpts. It is zero between the parts, and sections without a part read as
/// empty.
struct ExcerptedFile {
    File file;
    std::vector<base::Bytes> parts;

    /// Whether `whole` contains all these parts, and so gives the same names and more.
    bool is_part_of(const Image& whole) const;
};

/// Merges the excerpts of all ranks of these runs. Returns nothing if there are none for this id. Records that are
/// damaged or incomplete are skipped.
std::optional<ExcerptedFile> read_excerpts(const std::vector<std::string>& run_folders, const std::string& id);

}  // namespace mpisample::elf

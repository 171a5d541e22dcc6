#include "output/recordings.hpp"

#include <elf.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "elf/excerpt_file.hpp"
#include "format/reader.hpp"

namespace mpisample::output {
namespace {

bool is_sample_file(const std::string& path, std::string_view start) {
    if (format::has_magic(base::bytes_of({start.data(), start.size()}))) return true;
    try {
        format::preview(path);  // The reader also takes a file whose first bytes are damaged.
        return true;
    } catch (const base::Error&) {
        return false;
    }
}

/// Lines of `START END NAME`.
bool is_kernel_symbols(std::string_view start) {
    const auto fields = base::split(start.substr(0, start.find('\n')), ' ');
    const auto is_address = [](std::string_view text) {
        return text.size() == 12 && base::parse_integer<std::uint64_t>(text, 16).has_value();
    };
    return fields.size() == 3 && is_address(fields[0]) && is_address(fields[1]);
}

/// Judges by the path alone, for a file that has just been created or that we may not read.
bool has_place_in_run(const std::string& path) {
    std::error_code ignored;
    const std::filesystem::path real = std::filesystem::canonical(path, ignored);
    const std::string folder = real.parent_path().filename(), extension = real.extension();
    if (folder == "binaries")
        return extension == ".elf" || extension == ".debug" || extension == ".kernel" ||
               extension == elf::excerpts_extension;
    return folder.starts_with("ranks-") && extension == ".mps";
}

}  // namespace

std::string start_of_file(const std::string& path) {
    const base::Descriptor file = base::open_for_reading(path);
    std::string start(1024, '\0');
    start.resize(file ? std::max<ssize_t>(0, read(file.get(), start.data(), start.size())) : 0);
    return start;
}

void refuse_to_overwrite_recording(const std::string& path, const std::string& shown) {
    const std::string start = start_of_file(path);
    std::string_view what;
    if (has_place_in_run(path) || is_kernel_symbols(start) || start.starts_with(elf::excerpts_magic) ||
        (!start.empty() && is_sample_file(path, start))) {
        what = "part of a recording";
    } else if (start.starts_with(ELFMAG)) {
        what = "a binary, which a recording may need for its names";
    } else {
        return;
    }
    throw base::Error(fmt::format(
        "will not overwrite {}: it is {}. Choose another file with -o, or delete this one first.", shown, what));
}

}  // namespace mpisample::output

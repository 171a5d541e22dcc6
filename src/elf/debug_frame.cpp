#include "elf/debug_frame.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "elf/compressed.hpp"
#include "elf/file.hpp"
#include "elf/identity.hpp"

namespace mpisample::elf {
namespace {

/// Enough for a million functions. Each rank's wrapper holds a copy.
constexpr std::uint64_t largest_debug_frame = 64 << 20;

const Section* debug_frame_in(const Image& image) {
    for (const std::string_view name : {".debug_frame", ".zdebug_frame"}) {
        if (const Section* section = image.section(name); section != nullptr && !section->bytes.empty()) return section;
    }
    return nullptr;
}

std::vector<std::uint8_t> plain_copy(const Section& section) {
    try {
        const std::uint64_t size = is_compressed(section) ? decompressed_size(section) : section.bytes.size();
        if (size > largest_debug_frame) return {};
        if (!is_compressed(section)) return {section.bytes.begin(), section.bytes.end()};
        std::vector<std::uint8_t> contents(size);
        if (!decompress(section, contents)) return {};
        return contents;
    } catch (const base::Error&) {
        return {};
    }
}

std::vector<std::string> debug_file_paths(const std::string& path, const std::string& id,
                                          const std::optional<DebugLink>& link) {
    std::vector<std::string> paths;
    if (link) {
        paths = paths_beside(path, *link);
        paths.push_back(fmt::format("{}{}/{}", system_debug_folder, folder_of(path), link->name));
    }
    if (id.size() > 2) paths.push_back(path_by_build_id(system_debug_folder, id, ".debug"));
    return paths;
}

}  // namespace

std::vector<std::uint8_t> read_debug_frame(const Image& binary, const std::string& path) {
    if (const Section* own = debug_frame_in(binary)) return plain_copy(*own);
    const std::string id = build_id(binary);
    const std::optional<DebugLink> link = debug_link(binary);
    for (const std::string& place : debug_file_paths(path, id, link)) {
        const std::optional<File> file = File::open(place);
        const Section* section = file ? debug_frame_in(file->image) : nullptr;
        if (section != nullptr && is_debug_file_of(*file, id, link.value_or(DebugLink()))) return plain_copy(*section);
    }
    return {};
}

}  // namespace mpisample::elf

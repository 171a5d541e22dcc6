#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.hpp"
#include "elf/image.hpp"

namespace mpisample::elf {

/// A mapped ELF file. It holds no descriptor.
struct File {
    /// Returns nothing if the path is not a regular file, cannot be read, or is not ELF. It never blocks on a FIFO.
    static std::optional<File> open(const std::string& path);

    std::string path;
    base::Mapping mapping;
    Image image;
};

std::string folder_of(const std::string& path);

constexpr std::string_view system_debug_folder = "/usr/lib/debug";

/// The path FOLDER/.build-id/xx/yyyySUFFIX for the build id xxyyyy, which must have at least three digits.
std::string path_by_build_id(std::string_view folder, const std::string& id, std::string_view suffix);

/// .gnu_debuglink: the name of the separate debug file, and that file's CRC-32.
struct DebugLink {
    std::string name;
    std::uint32_t crc = 0;
};
std::optional<DebugLink> debug_link(const Image& image);

/// Whether a debug file matches the binary's build id or, if the binary has none, the CRC in its debug link.
bool is_debug_file_of(const File& file, const std::string& binary_build_id, const DebugLink& link);

/// The paths next to a binary at which its debug link's file may lie.
std::vector<std::string> paths_beside(const std::string& binary_path, const DebugLink& link);

/// .gnu_debugaltlink: the file into which dwz moved shared debug information.
struct SharedDebugLink {
    std::string path;  ///< A relative path is resolved against `file_path`'s folder.
    std::string build_id;
};
std::optional<SharedDebugLink> shared_debug_link(const Image& image, const std::string& file_path);

}  // namespace mpisample::elf

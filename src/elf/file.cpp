#include "elf/file.hpp"

#include <fmt/format.h>
#include <libdeflate.h>
#include <sys/stat.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "base/byte_reader.hpp"
#include "base/text.hpp"
#include "elf/identity.hpp"

namespace mpisample::elf {

std::optional<File> File::open(const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
    base::Mapping mapping = base::Mapping::read_only(base::open_for_reading(path).get());
    auto image = Image::parse(mapping.bytes());
    if (!image) return std::nullopt;
    return File{path, std::move(mapping), std::move(*image)};
}

std::string folder_of(const std::string& path) {
    const std::size_t slash = path.rfind('/');
    return slash == std::string::npos ? "." : path.substr(0, slash);
}

std::string path_by_build_id(std::string_view folder, const std::string& id, std::string_view suffix) {
    return fmt::format("{}/.build-id/{}/{}{}", folder, id.substr(0, 2), id.substr(2), suffix);
}

std::optional<DebugLink> debug_link(const Image& image) {
    const Section* section = image.section(".gnu_debuglink");
    if (section == nullptr) return std::nullopt;
    const std::string name(string_at(section->bytes, 0));
    base::ByteReader reader(section->bytes);
    reader.seek((name.size() + 4) / 4 * 4);
    const auto crc = reader.read<std::uint32_t>();
    if (name.empty() || !reader.ok()) return std::nullopt;
    return DebugLink{name, crc};
}

bool is_debug_file_of(const File& file, const std::string& binary_build_id, const DebugLink& link) {
    if (!binary_build_id.empty()) return build_id(file.image) == binary_build_id;
    return libdeflate_crc32(0, file.image.file().data(), file.image.file().size()) == link.crc;
}

std::vector<std::string> paths_beside(const std::string& binary_path, const DebugLink& link) {
    const std::string folder = folder_of(binary_path);
    return {folder + "/" + link.name, folder + "/.debug/" + link.name};
}

std::optional<SharedDebugLink> shared_debug_link(const Image& image, const std::string& file_path) {
    const Section* section = image.section(".gnu_debugaltlink");
    if (section == nullptr) return std::nullopt;
    std::string path(string_at(section->bytes, 0));
    if (path.empty()) return std::nullopt;
    const base::Bytes id = section->bytes.subspan(path.size() + 1);
    if (id.empty()) return std::nullopt;
    if (path.front() != '/') {
        // The entries under .build-id are symbolic links, and the path is relative to their target.
        std::array<char, PATH_MAX> real{};
        path = folder_of(realpath(file_path.c_str(), real.data()) != nullptr ? real.data() : file_path) + "/" + path;
    }
    return SharedDebugLink{path, base::to_hex(id)};
}

}  // namespace mpisample::elf

#include "output/otf2/otf2_folder.hpp"

#include <fmt/format.h>

#include <array>
#include <filesystem>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "output/recordings.hpp"

namespace mpisample::output::otf2 {
namespace {

namespace fs = std::filesystem;

constexpr std::array archive_parts = {"traces", "traces.def", "traces.otf2"};

bool is_present(const fs::path& path) {
    std::error_code ignored;
    return fs::exists(fs::symlink_status(path, ignored));
}

/// Each file of an archive starts with a chunk marker and a byte-order marker.
bool is_archive_file(const fs::path& path) {
    return fs::is_regular_file(fs::symlink_status(path)) && start_of_file(path).starts_with("\x03\x42");
}

/// Score-P's archives have the same file names as ours, so go by the creator that the anchor file names.
bool is_our_anchor(const fs::path& path) {
    constexpr char creator[] = "\0mpisample";
    return is_archive_file(path) && start_of_file(path).find(creator, 0, sizeof creator) != std::string::npos;
}

bool is_location_file(const fs::path& path) {
    return (path.extension() == ".evt" || path.extension() == ".def") &&
           base::parse_integer<std::uint64_t>(path.stem().native()) && is_archive_file(path);
}

[[noreturn]] void refuse_to_replace(const fs::path& path) {
    throw base::Error(fmt::format(
        "{} is in the way, and no OTF2 export of mpisample wrote it. Choose another folder with -o, or move it.",
        path.native()));
}

void inherit_mode(const fs::path& fresh, const fs::path& old) {
    if (is_present(old)) fs::permissions(fresh, fs::status(old).permissions());
}

}  // namespace

void require_room_for_archive(const std::string& folder) {
    const fs::path anchor = folder + "/traces.otf2", definitions = folder + "/traces.def", events = folder + "/traces";
    const bool has_anchor = is_present(anchor);
    if (has_anchor && !is_our_anchor(anchor)) refuse_to_replace(anchor);
    if (is_present(definitions) && !(has_anchor && is_archive_file(definitions))) refuse_to_replace(definitions);
    if (!is_present(events)) return;
    if (!has_anchor || !fs::is_directory(fs::symlink_status(events))) refuse_to_replace(events);
    for (const fs::directory_entry& entry : fs::directory_iterator(events)) {
        if (!is_location_file(entry)) refuse_to_replace(entry);
    }
}

void swap_in_archive(const std::string& scratch, const std::string& folder) {
    require_room_for_archive(folder);  // Check again: the folder may have changed during a long export.
    const fs::path from = scratch, to = folder;
    std::vector<std::pair<fs::path, fs::path>> moved;
    const auto move = [&](const fs::path& source, const fs::path& destination) {
        fs::rename(source, destination);
        moved.emplace_back(source, destination);
    };
    try {
        for (const fs::directory_entry& file : fs::directory_iterator(from / "traces")) {
            inherit_mode(file, to / "traces" / file.path().filename());
        }
        for (const char* part : archive_parts) {
            inherit_mode(from / part, to / part);
            if (is_present(to / part)) move(to / part, from / fmt::format("old-{}", part));
            move(from / part, to / part);
        }
    } catch (const fs::filesystem_error& error) {
        std::error_code ignored;
        for (; !moved.empty(); moved.pop_back()) fs::rename(moved.back().second, moved.back().first, ignored);
        throw base::Error(fmt::format("cannot put the OTF2 archive into {}: {}. Choose another folder with -o.", folder,
                                      error.code().message()));
    }
}

}  // namespace mpisample::output::otf2

#include "output/report/source_files.hpp"

#include <sys/stat.h>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "output/folded.hpp"

namespace mpisample::output {
namespace {

constexpr off_t largest_source = 64 << 20;

/// Where a source file may be today, the likeliest first.
std::vector<std::string> source_candidates(const std::string& path, const SourcePlaces& places) {
    std::vector<std::string> candidates;
    for (auto [from, to] : places.path_map) {
        if (!from.ends_with('/')) from += '/';
        if (path.starts_with(from)) candidates.push_back(to + '/' + path.substr(from.size()));
    }
    for (const std::string& folder : places.folders) {
        const std::string rooted = '/' + path;
        for (auto slash = rooted.find('/'); slash != std::string::npos; slash = rooted.find('/', slash + 1)) {
            candidates.push_back(folder + rooted.substr(slash));
        }
    }
    candidates.push_back(path);
    return candidates;
}

std::string without_tabs(std::string_view line) {
    std::string text;
    for (const char byte : line.substr(0, line.find_last_not_of("\r \t") + 1)) {
        text += byte == '\t' ? std::string(8 - text.size() % 8, ' ') : std::string(1, byte);
    }
    return text;
}

}  // namespace

std::optional<std::vector<std::string>> read_source(const std::string& path, const SourcePlaces& places,
                                                    std::int64_t run_unix_ns) {
    for (const std::string& candidate : source_candidates(path, places)) {
        struct stat status {};
        if (stat(candidate.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > largest_source)
            continue;
        const auto contents = base::read_file(candidate);
        if (!contents) continue;
        if (status.st_mtime > run_unix_ns / base::ns_per_second) {
            base::tell(printable(candidate) + " is newer than the run, so its lines may have moved");
        }
        std::string_view text = *contents;
        if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
        if (text.ends_with('\n')) text.remove_suffix(1);
        std::vector<std::string> lines;
        for (const std::string_view line : base::split(text, '\n')) lines.push_back(without_tabs(line));
        return lines;
    }
    return std::nullopt;
}

void tell_source_is_missing(const std::string& what) {
    base::tell("cannot read " + printable(what) + "; say where it is with --source-map OLD=NEW or --source-dir DIR");
}

}  // namespace mpisample::output

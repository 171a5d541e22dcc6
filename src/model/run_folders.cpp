#include "model/run_folders.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "format/reader.hpp"
#include "model/warnings.hpp"

namespace mpisample::model {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view how_to_record =
    "Record a run first, as in 'mpirun -n 4 mpisample ./a.out', or name the folder that was given to mpisample -o.";

bool is_rank_group(const fs::path& folder) {
    return folder.filename().native().starts_with("ranks-");
}

FoundFile found_file(const fs::path& path) {
    constexpr std::string_view prefix = "rank-";
    const std::string name = path.filename();
    if (!name.starts_with(prefix)) return {std::nullopt, path};
    return {base::parse_integer<std::uint32_t>(name.substr(prefix.size(), name.find('.') - prefix.size())), path};
}

std::string run_folder_of(const std::string& file) {
    const fs::path parent = fs::path(plain_path(file)).parent_path();
    return is_rank_group(parent) ? parent.parent_path() : parent;
}

std::optional<format::Header> readable_header(const FoundFile& file) {
    try {
        return preview_in_run(file.path).header;
    } catch (const base::Error&) {
        return std::nullopt;  // It is reported if its run is the one that is taken.
    }
}

format::Header header_from_folder(const fs::path& folder) {
    struct stat status {};
    stat(folder.c_str(), &status);
    format::Header header;
    header.run_id = fs::path(plain_path(folder)).filename();
    header.start_unix_ns = status.st_mtime * base::ns_per_second + status.st_mtim.tv_nsec;
    return header;
}

struct FolderListing {
    std::vector<FoundFile> files;
    std::vector<fs::path> folders;

    /// It has a `.said-*` file, which is all that is left of a run whose recorders could write no samples.
    bool has_notice = false;
};

FolderListing list_folder(const fs::path& folder) {
    FolderListing listing;
    std::error_code error, ignored;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
        if (entry->is_directory(ignored)) {
            listing.folders.push_back(entry->path());
        } else if (entry->path().extension() == ".mps") {
            listing.files.push_back(found_file(entry->path()));
        } else if (entry->path().filename().native().starts_with(".said-")) {
            listing.has_notice = true;
        }
    }
    if (error) tell_safely(fmt::format("cannot list {}: {}", folder.native(), error.message()));
    std::sort(listing.files.begin(), listing.files.end());
    std::sort(listing.folders.begin(), listing.folders.end());
    return listing;
}

class RunSearch {
public:
    /// Placeholders such as %j and %h in the recorder's -o put runs a few levels down.
    void search(const fs::path& folder, int levels = 3) {
        FolderListing listing = list_folder(folder);
        add_loose_files(folder, listing.files);
        if (listing.has_notice || std::any_of(listing.folders.begin(), listing.folders.end(), is_rank_group)) {
            add_run_folder(folder, listing.folders);
        } else if (levels > 0) {
            for (const fs::path& inner : listing.folders) search(inner, levels - 1);
        }
    }

    std::vector<FoundRun> oldest_first() && {
        std::vector<FoundRun> runs;
        for (auto& [key, run] : runs_) runs.push_back(std::move(run));
        std::stable_sort(runs.begin(), runs.end(), [](const FoundRun& a, const FoundRun& b) {
            return a.header.start_unix_ns < b.header.start_unix_ns;
        });
        return runs;
    }

private:
    void add_run_folder(const fs::path& folder, const std::vector<fs::path>& inner_folders) {
        std::vector<FoundFile> files;
        for (const fs::path& inner : inner_folders) {
            if (!is_rank_group(inner)) continue;
            for (FoundFile& file : list_folder(inner).files) files.push_back(std::move(file));
        }
        std::sort(files.begin(), files.end());
        std::optional<format::Header> header;
        for (auto file = files.begin(); !header && file != files.end(); ++file) header = readable_header(*file);
        add(header ? *header : header_from_folder(folder), plain_path(folder), files);
    }

    /// Files that someone has gathered by hand may be from several runs.
    void add_loose_files(const fs::path& folder, const std::vector<FoundFile>& files) {
        if (files.empty()) return;
        const std::string run_folder = run_folder_of(files.front().path);
        std::vector<FoundFile> unreadable;
        std::optional<format::Header> newest;
        for (const FoundFile& file : files) {
            const auto header = readable_header(file);
            if (header) add(*header, run_folder, {file});
            if (!header) unreadable.push_back(file);
            if (header && (!newest || header->start_unix_ns > newest->start_unix_ns)) newest = header;
        }
        add(newest ? *newest : header_from_folder(folder), run_folder, unreadable);
    }

    /// Folders with the same run id are joined, since with %h in -o a run has one on each host. But a folder that
    /// repeats a rank belongs to another run.
    void add(const format::Header& header, const std::string& folder, const std::vector<FoundFile>& files) {
        const auto [first, last] = runs_.equal_range(header.run_id);
        auto entry = std::find_if(first, last, [&](const auto& known) {
            const auto has_rank = [&](const FoundFile& file) { return file.named_rank == header.rank; };
            return known.second.folders.back() == folder || std::ranges::none_of(known.second.files, has_rank);
        });
        if (entry == last) entry = runs_.emplace(header.run_id, FoundRun{header, {}, {folder}});
        FoundRun& run = entry->second;
        if (header.rank < run.header.rank) run.header = header;
        run.files.insert(run.files.end(), files.begin(), files.end());
        if (run.folders.back() != folder) run.folders.push_back(folder);
    }

    std::multimap<std::string, FoundRun> runs_;
};

}  // namespace

std::string plain_path(const std::string& path) {
    std::error_code ignored;
    const fs::path plain = fs::absolute(path, ignored).lexically_normal();
    return plain.has_filename() ? plain : plain.parent_path();
}

void refresh_folders(const std::string& path) {
    fs::path folder;
    for (const fs::path& name : fs::path(plain_path(path))) {
        folder /= name;
        const base::Descriptor opened(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    }
}

format::Preview preview_in_run(const std::string& path) {
    format::Preview preview = format::preview(path);
    const fs::path parent = fs::path(plain_path(path)).parent_path();
    if (is_rank_group(parent)) preview.header.run_id = parent.parent_path().filename();
    return preview;
}

std::vector<FoundRun> find_runs_in(const std::string& path) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) refresh_folders(path);
    if (stat(path.c_str(), &status) != 0) {
        throw base::Error(fmt::format("cannot open {}: {}. {}", path, base::errno_text(errno), how_to_record));
    }
    if (!S_ISDIR(status.st_mode)) return {{{}, {found_file(path)}, {run_folder_of(path)}}};

    RunSearch search;
    search.search(path);
    std::vector<FoundRun> runs = std::move(search).oldest_first();
    if (runs.empty()) throw base::Error(fmt::format("{} holds no sample files. {}", path, how_to_record));
    return runs;
}

}  // namespace mpisample::model

#include "elf/kept_copy.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "elf/extract.hpp"
#include "elf/identity.hpp"
#include "elf/kept_file.hpp"
#include "elf/references.hpp"

namespace mpisample::elf {
namespace {

constexpr std::string_view advice = "leave the file as it is until you have collapsed the run";

/// Mapped pages count as the wrapper's memory once they are read. So files are processed in pieces of this size, and
/// their pages are released after each.
constexpr std::size_t piece_size = 1 << 20;

/// The file to copy from. It gets a mapping of its own where possible, whose pages can safely be released. The caller's
/// bytes may not be a file mapping at all.
class Original {
public:
    Original(const Image& image, const std::string& path) : image_(image), own_(File::open(path)) {
        if (own_ && (own_->image.file().size() != image.file().size() ||
                     identify(own_->image.file()) != identify(image.file())))
            own_.reset();
    }

    const Image& image() const { return own_ ? own_->image : image_; }

    void drop_pages() const {
        if (own_) base::release_pages(own_->mapping.bytes());
    }

private:
    const Image& image_;
    std::optional<File> own_;
};

/// Whether the file came from a package or from the site, so that no rebuild of the user's will replace it.
bool is_installed(const std::string& path) {
    if (path.starts_with("/usr/lib") || path.find("/site-packages/") != std::string::npos ||
        path.find("/dist-packages/") != std::string::npos)
        return true;
    struct stat status {};
    if (stat(path.c_str(), &status) == 0 && status.st_uid != geteuid()) return true;
    for (std::string folder = path; folder.find('/') != std::string::npos;) {
        folder.erase(folder.rfind('/'));
        if (access((folder + "/conda-meta").c_str(), F_OK) == 0) return true;
    }
    return false;
}

/// Keeps one file at one level of detail.
class Copy {
public:
    Copy(const Original& original, Detail detail) : original_(original), sections_(original.image(), detail) {}

    /// False if the copy would pass the limit.
    bool write_to(KeptFile& file, std::uint64_t limit) {
        sections_.add_references([this] { original_.drop_pages(); });
        const Extract extract(original_.image().header(), sections_.get());
        if (!file.reserve(extract.size(), limit)) return false;
        for (std::size_t i = 1; i < sections_.get().size(); ++i) {
            const base::Bytes bytes = sections_.get()[i].bytes;
            for (std::size_t done = 0; done < bytes.size(); done += piece_size) {
                file.write(extract.offset_of(i) + done, piece_of(bytes, done));
                original_.drop_pages();
            }
        }
        for (const Extract::Piece& piece : extract.framing()) file.write(piece.offset, piece.bytes);
        file.close();
        return true;
    }

    /// Whether another run's copy has the same contents. An equal id does not prove that: a file keeps its build id
    /// when it is stripped, or when a symbol is renamed. The references are derived from the code, which the id does
    /// cover, so they are not computed again for the comparison.
    bool equals(const File& other) {
        if (other.image.section(references_section) == nullptr)
            sections_.add_references([this] { original_.drop_pages(); });
        const std::vector<Section>&ours = sections_.get(), &theirs = other.image.sections();
        if (theirs.size() <= ours.size()) return false;
        for (std::size_t i = 1; i < ours.size(); ++i) {
            if (ours[i].name != theirs[i].name || ours[i].header.sh_addr != theirs[i].header.sh_addr ||
                ours[i].bytes.size() != theirs[i].bytes.size())
                return false;
            for (std::size_t done = 0; done < ours[i].bytes.size(); done += piece_size) {
                const base::Bytes piece = piece_of(ours[i].bytes, done);
                if (std::memcmp(piece.data(), theirs[i].bytes.data() + done, piece.size()) != 0) return false;
                if (piece.size() < piece_size) continue;
                original_.drop_pages();
                base::release_pages(other.mapping.bytes());
            }
        }
        return true;
    }

private:
    static base::Bytes piece_of(base::Bytes bytes, std::size_t offset) {
        return bytes.subspan(offset, std::min(piece_size, bytes.size() - offset));
    }

    const Original& original_;
    KeptSections sections_;
};

bool link_or_write(KeptFile& file, Copy copy, KeepLimits limits, OtherRuns& other_runs) {
    // A hard link takes no space, so it is allowed as long as there is any room at all.
    const auto fits_and_equals = [&](const File& other) {
        return limits.room != 0 && other.image.file().size() <= limits.chosen && copy.equals(other) &&
               file.reserve(other.image.file().size(), limits.chosen);
    };
    if (other_runs.link(file.path(), fits_and_equals)) return true;
    if (!copy.write_to(file, limits.lower())) return false;
    // A concurrent job may have been writing the same copy. Whichever finishes later replaces its own with a link.
    other_runs.link(file.path(), [&](const File& other) { return copy.equals(other); });
    return true;
}

}  // namespace

std::string KeepLimits::explain(std::string_view what_was_kept, const std::string& path) const {
    return fmt::format("kept {} of {} because {}, or {}", what_was_kept, path,
                       room < chosen ? "the file system is short of space: choose another folder with -o"
                                     : "of the size limit: raise --keep-binaries",
                       advice);
}

std::string explain_failure_to_keep(const std::string& path, std::string_view cause) {
    return fmt::format("cannot keep a copy of {} ({}): {}", path, cause, advice);
}

Detail detail_to_keep(const Image& image, const std::string& path) {
    constexpr std::uint64_t huge_debug_information = 8 << 20;
    const bool is_huge =
        kept_size(image, Detail::everything) - kept_size(image, Detail::symbols) > huge_debug_information;
    return is_huge && is_installed(path) ? Detail::symbols : Detail::everything;
}

KeepResult keep_copy(const std::string& destination, const Image& image, const std::string& path, KeepLimits limits,
                     OtherRuns& other_runs) {
    KeptFile file(destination);
    if (file.claimed_by_another()) return {};
    try {
        const Original original(image, path);
        const Detail detail = detail_to_keep(image, path);
        if (link_or_write(file, {original, detail}, limits, other_runs)) return {true, {}, {destination}};
        if (detail == Detail::everything && link_or_write(file, {original, Detail::symbols}, limits, other_runs))
            return {true, limits.explain("only the symbols", path), {destination}};
        return {false, limits.explain("no copy", path)};
    } catch (const base::Error& error) {
        return {false, explain_failure_to_keep(path, error.what())};
    }
}

}  // namespace mpisample::elf

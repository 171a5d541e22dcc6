#include "elf/keep.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>

#include "base/error.hpp"
#include "elf/extract.hpp"
#include "elf/file.hpp"
#include "elf/identity.hpp"
#include "elf/kept_file.hpp"
#include "elf/kept_sections.hpp"

namespace mpisample::elf {
namespace {

/// The file to copy from. Pages that are read count as the wrapper's memory, so it is mapped anew where that is
/// possible, and each piece is let go after use. The caller's bytes may be no mapping at all.
class Original {
public:
    Original(const Image& image, const std::string& path) : image_(image), own_(File::open(path)) {
        if (own_ && (own_->image.file().size() != image.file().size() ||
                     identify(own_->image.file()) != identify(image.file())))
            own_.reset();
    }

    const Image& image() const { return own_ ? own_->image : image_; }

    void let_go() const {
        if (own_) madvise(own_->mapping.bytes().data(), own_->mapping.bytes().size(), MADV_DONTNEED);
    }

private:
    const Image& image_;
    std::optional<File> own_;
};

/// False if the copy would pass the limit.
bool write_copy(KeptFile& copy, const Original& original, Detail detail, std::uint64_t limit) {
    constexpr std::size_t piece_size = 1 << 20;
    const KeptSections sections(original.image(), detail, [&] { original.let_go(); });
    const Extract extract(original.image().header(), sections.get());
    if (!copy.reserve(extract.size(), limit)) return false;
    for (std::size_t i = 1; i < sections.get().size(); ++i) {
        const base::Bytes bytes = sections.get()[i].bytes;
        for (std::size_t done = 0; done < bytes.size(); done += piece_size) {
            copy.write(extract.offset_of(i) + done, bytes.subspan(done, std::min(piece_size, bytes.size() - done)));
            original.let_go();
        }
    }
    for (const Extract::Piece& piece : extract.framing()) copy.write(piece.offset, piece.bytes);
    copy.close();
    return true;
}

/// The lower of the user's limit and the file system's.
struct KeepLimit {
    std::uint64_t bytes;
    std::string_view cause_and_remedy;
};

KeepResult keep_image(const std::string& destination, const Image& image, const std::string& path, KeepLimit limit) {
    constexpr std::string_view advice = "leave the file as it is until you have collapsed the run";
    KeptFile copy(destination);
    if (copy.claimed_by_another()) return {};
    try {
        const Original original(image, path);
        if (write_copy(copy, original, Detail::everything, limit.bytes)) return {true, {}, {destination}};
        const bool kept = write_copy(copy, original, Detail::symbols, limit.bytes);
        return {kept,
                fmt::format("{} {} {}, or {}", kept ? "kept only the symbols of" : "kept no copy of", path,
                            limit.cause_and_remedy, advice),
                std::vector(kept ? 1 : 0, destination)};
    } catch (const base::Error& error) {
        return {false, fmt::format("cannot keep a copy of {} ({}): {}", path, error.what(), advice)};
    }
}

/// Debug files that a user made are rebuilt with the binary. Those of the system's packages can be had again.
class DebugFileKeeper {
public:
    DebugFileKeeper(const std::string& run_folder, KeepLimit limit, KeepResult& result)
        : run_folder_(run_folder), limit_(limit), result_(result) {}

    void keep_separate(const Image& binary, const base::Module& module) {
        const auto link = debug_link(binary);
        if (!link) return;
        for (const std::string& path : paths_beside(module.path, *link)) {
            const auto file = path == module.path ? std::nullopt : File::open(path);
            if (!file || !is_debug_file_of(*file, module.build_id, *link)) continue;
            keep(*file, module.build_id + module.content_id);
            return keep_shared(file->image, path);
        }
    }

    void keep_shared(const Image& image, const std::string& path) {
        const auto link = shared_debug_link(image, path);
        if (!link || link->path.starts_with("/usr/lib/debug/")) return;
        if (const auto file = File::open(link->path); file && build_id(file->image) == link->build_id)
            keep(*file, link->build_id);
    }

private:
    void keep(const File& file, const std::string& id) {
        const KeepResult kept = keep_image(kept_debug_path(run_folder_, id), file.image, file.path, limit_);
        if (result_.message.empty()) result_.message = kept.message;
        result_.files.insert(result_.files.end(), kept.files.begin(), kept.files.end());
    }

    const std::string& run_folder_;
    KeepLimit limit_;
    KeepResult& result_;
};

std::string path_in_run(const std::string& run_folder, std::string name) {
    std::ranges::replace(name, '/', '_');
    return run_folder + "/binaries/" + name;
}

}  // namespace

std::string kept_path(const std::string& run_folder, const base::Module& module) {
    if (module.kind == base::ModuleKind::kernel) return path_in_run(run_folder, module.content_id + ".kernel");
    return path_in_run(run_folder, (module.build_id.empty() ? module.content_id : module.build_id) + ".elf");
}

std::string kept_debug_path(const std::string& run_folder, const std::string& id) {
    return path_in_run(run_folder, id + ".debug");
}

KeepResult keep_binary(const std::string& run_folder, const base::Module& module, base::Bytes file,
                       std::uint64_t limit_bytes, std::uint64_t room_bytes) {
    const bool has_file = module.kind == base::ModuleKind::file || module.kind == base::ModuleKind::vdso;
    if (limit_bytes == 0 || !has_file || (module.build_id.empty() && module.content_id.empty())) return {};
    const auto image = Image::parse(file);
    if (!image) return {};

    const KeepLimit limit =
        room_bytes < limit_bytes
            ? KeepLimit{room_bytes, "because the file system is short of space: choose another folder with -o"}
            : KeepLimit{limit_bytes, "because of the size limit: raise --keep-binaries"};
    KeepResult result = keep_image(kept_path(run_folder, module), *image, module.path, limit);
    if (result.kept && module.kind == base::ModuleKind::file) {
        DebugFileKeeper keeper(run_folder, limit, result);
        keeper.keep_separate(*image, module);
        keeper.keep_shared(*image, module.path);
    }
    return result;
}

}  // namespace mpisample::elf

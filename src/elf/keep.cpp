#include "elf/keep.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "elf/file.hpp"
#include "elf/identity.hpp"
#include "elf/kept_copy.hpp"

namespace mpisample::elf {
namespace {

/// Tables up to this size get a copy, not an excerpt. It takes a few milliseconds, is shared by all runs, and also
/// allows guessing the names of stripped functions.
constexpr std::uint64_t huge_tables = 4 << 20;

/// An excerpt takes about a hundredth of the bytes of a copy, but every rank of every run makes its own.
constexpr std::uint32_t most_ranks_with_excerpts = 64;

/// Keeps a binary's separate debug files. Those that the user made will be replaced by the next build. Those of the
/// system's packages can be installed again, and are not kept.
class DebugFileKeeper {
public:
    DebugFileKeeper(const std::string& run_folder, KeepLimits limits, OtherRuns& other_runs, KeepResult& result)
        : run_folder_(run_folder), limits_(limits), other_runs_(other_runs), result_(result) {}

    void keep_separate(const Image& binary, const base::Module& module) {
        const auto link = debug_link(binary);
        if (!link) return;
        for (const std::string& path : paths_beside(module.path, *link)) {
            const auto file = path == module.path ? std::nullopt : File::open(path);
            if (!file || !is_debug_file_of(*file, module.build_id, *link)) continue;
            keep(*file, kept_id(module));
            return keep_shared(file->image, path);
        }
    }

    void keep_shared(const Image& image, const std::string& path) {
        const auto link = shared_debug_link(image, path);
        if (!link || link->path.starts_with("/usr/lib/debug/") || detail_to_keep(image, path) != Detail::everything)
            return;
        if (const auto file = File::open(link->path); file && build_id(file->image) == link->build_id)
            keep(*file, link->build_id);
    }

private:
    void keep(const File& file, const std::string& id) {
        const KeepResult kept =
            keep_copy(kept_debug_path(run_folder_, id), file.image, file.path, limits_, other_runs_);
        if (result_.message.empty()) result_.message = kept.message;
        result_.files.insert(result_.files.end(), kept.files.begin(), kept.files.end());
    }

    const std::string& run_folder_;
    KeepLimits limits_;
    OtherRuns& other_runs_;
    KeepResult& result_;
};

std::string path_in_run(const std::string& run_folder, std::string name) {
    std::ranges::replace(name, '/', '_');
    return kept_folder(run_folder) + "/" + name;
}

}  // namespace

std::string kept_folder(const std::string& run_folder) {
    return run_folder + "/binaries";
}

std::string kept_id(const base::Module& module) {
    return module.build_id.empty() ? module.content_id : module.build_id;
}

std::string kept_path(const std::string& run_folder, const base::Module& module) {
    return path_in_run(run_folder, kept_id(module) + (module.kind == base::ModuleKind::kernel ? ".kernel" : ".elf"));
}

std::string kept_debug_path(const std::string& run_folder, const std::string& id) {
    return path_in_run(run_folder, id + ".debug");
}

Keeper::Keeper(std::string run_folder, std::uint32_t ranks, std::uint64_t limit_bytes)
    : run_folder_(std::move(run_folder)), ranks_(ranks), limit_bytes_(limit_bytes), other_runs_(run_folder_) {}

bool Keeper::may_need_addresses(base::Bytes file) {
    return file.size() > huge_tables;
}

/// It depends only on the file and the job's size, so all ranks decide alike.
bool Keeper::prefers_excerpt(const Image& image, const std::string& path) const {
    if (ranks_ == 0 || ranks_ > most_ranks_with_excerpts || !may_need_addresses(image.file())) return false;
    const std::uint64_t tables = kept_size(image, Detail::symbols);
    if (tables <= huge_tables || !Excerpt::is_possible(image)) return false;
    return kept_size(image, detail_to_keep(image, path)) == tables;
}

KeepResult Keeper::keep_binary(const base::Module& module, base::Bytes file, std::uint64_t room_bytes) {
    const bool has_file = module.kind == base::ModuleKind::file || module.kind == base::ModuleKind::vdso;
    if (limit_bytes_ == 0 || !has_file || kept_id(module).empty()) return {};
    const auto image = Image::parse(file);
    if (!image) return {};

    const KeepLimits limits{limit_bytes_, room_bytes};
    KeepResult result;
    if (prefers_excerpt(*image, module.path)) {
        excerpts_.try_emplace(kept_id(module), *image);
        result.needs_addresses = true;
    } else {
        result = keep_copy(kept_path(run_folder_, module), *image, module.path, limits, other_runs_);
    }
    if ((result.kept || result.needs_addresses) && module.kind == base::ModuleKind::file) {
        DebugFileKeeper keeper(run_folder_, limits, other_runs_, result);
        keeper.keep_separate(*image, module);
        keeper.keep_shared(*image, module.path);
    }
    return result;
}

KeepResult Keeper::keep_addresses(const base::Module& module, std::span<const std::uint64_t> addresses,
                                  std::uint64_t room_bytes) {
    const auto found = excerpts_.find(kept_id(module));
    if (found == excerpts_.end() || has_ended_excerpts_) return {};
    Excerpt& excerpt = found->second;
    if (excerpt.is_overwritten()) {
        excerpts_.erase(found);
        return {false, explain_failure_to_keep(module.path, "it was overwritten while in use")};
    }
    const std::vector<base::Bytes> parts = excerpt.parts_for(addresses);
    if (parts.empty()) return {};

    KeepResult result;
    if (!excerpt_file_) result.files.push_back(excerpt_file_.emplace(kept_folder(run_folder_)).path());
    try {
        const KeepLimits limits{limit_bytes_, room_bytes};
        result.kept = excerpt_file_->append(found->first, excerpt.file(), parts, limits.lower());
        if (!result.kept) result.message = limits.explain("no further names", module.path);
    } catch (const base::Error& error) {
        result.message = explain_failure_to_keep(module.path, error.what());
    }
    // After a failure stop altogether, since later parts would depend on those that were lost.
    has_ended_excerpts_ = !result.kept;
    return result;
}

}  // namespace mpisample::elf

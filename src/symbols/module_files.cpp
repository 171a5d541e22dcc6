#include "symbols/module_files.hpp"

#include <fmt/format.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.hpp"
#include "base/text.hpp"
#include "elf/identity.hpp"
#include "elf/keep.hpp"

namespace mpisample::symbols {
namespace {

void append(std::vector<std::string>& paths, const std::vector<std::string>& more) {
    paths.insert(paths.end(), more.begin(), more.end());
}

void check_folder(std::string_view option, const std::string& folder, std::vector<std::string>& warnings) {
    if (access((folder + "/.").c_str(), X_OK) != 0)
        warnings.push_back(fmt::format("{} {} cannot be searched: {}", option, folder, base::errno_text(errno)));
}

/// Files in the run's folder are accepted unchecked. They are named by their id, and a content id cannot be recomputed
/// from a partial copy.
bool trusted(const elf::File&) {
    return true;
}

bool is_the_binary(const base::Module& module, const elf::File& file) {
    if (!module.build_id.empty()) return elf::build_id(file.image) == module.build_id;
    return elf::identify(file.image.file()) == elf::Identity{"", module.content_id};
}

std::vector<std::string> debug_roots(const Options& options) {
    std::vector<std::string> roots = options.debug_dirs;
    if (!options.sysroot.empty()) roots.push_back(options.sysroot + std::string(elf::system_debug_folder));
    roots.emplace_back(elf::system_debug_folder);
    return roots;
}

std::vector<std::string> paths_by_build_id(const Options& options, const std::string& build_id,
                                           std::string_view suffix) {
    std::vector<std::string> paths;
    if (build_id.size() > 2)
        for (const std::string& root : debug_roots(options))
            paths.push_back(elf::path_by_build_id(root, build_id, suffix));
    return paths;
}

std::vector<std::string> paths_by_name(const Options& options, const base::Module& module, const std::string& name) {
    std::vector<std::string> paths;
    for (const std::string& root : debug_roots(options))
        paths.push_back(fmt::format("{}{}/{}", root, elf::folder_of(module.path), name));
    for (const std::string& root : options.debug_dirs) paths.push_back(fmt::format("{}/{}", root, name));
    return paths;
}

std::vector<std::string> original_paths(const Options& options, const base::Module& module) {
    std::vector<std::string> paths;
    if (!options.sysroot.empty()) paths.push_back(options.sysroot + module.path);
    paths.push_back(module.path);
    append(paths, paths_by_build_id(options, module.build_id, ""));
    append(paths, paths_by_name(options, module, std::string(base::base_name(module.path))));
    return paths;
}

}  // namespace

std::optional<elf::File> open_original(const Options& options, const base::Module& module) {
    for (const std::string& path : original_paths(options, module)) {
        std::optional<elf::File> file = elf::File::open(path);
        if (file && is_the_binary(module, *file) && file->image.section(".text") != nullptr) return file;
    }
    return std::nullopt;
}

ModuleFiles::ModuleFiles(const Options& options, const base::Module& module, std::vector<std::string>& warnings)
    : options_(options), module_(module), warnings_(warnings) {
    for (const std::string& folder : options.debug_dirs) check_folder("--debug-dir", folder, warnings);
    if (!options.sysroot.empty()) check_folder("--sysroot", options.sysroot, warnings);
    find_binary();
    find_debug_file();
    if (files_.empty()) {
        explain_missing_binary();
        return;
    }
    for (const std::string& path : other_builds_)
        warnings_.push_back(
            fmt::format("{} is not of the build that ran ({} differs) and was not used; the names come from {}", path,
                        module_.build_id.empty() ? "its content" : "its build id", files_.front().path));
    if ((options.inlines || options.lines) && with_dwarf() == nullptr) explain_missing_dwarf();
}

const elf::File* ModuleFiles::with_section(std::string_view name) const {
    const auto found = std::ranges::find_if(files_, [&](const elf::File& file) { return file.image.section(name); });
    return found == files_.end() ? nullptr : &*found;
}

const elf::File* ModuleFiles::with_dwarf() const {
    const elf::File* file = with_section(".debug_info");
    return file != nullptr ? file : with_section(".zdebug_info");
}

bool ModuleFiles::add(const std::string& path, const Test& belongs) {
    if (std::ranges::count(other_builds_, path) + std::ranges::count(files_, path, &elf::File::path) > 0) return false;
    auto file = elf::File::open(path);
    if (!file) return false;
    if (!belongs(*file)) {
        other_builds_.push_back(path);
        return false;
    }
    files_.push_back(std::move(*file));
    return true;
}

std::optional<std::string> ModuleFiles::download(const std::string& build_id, Artifact artifact) {
    try {
        return fetch_from_debuginfod(build_id, artifact);
    } catch (const base::Error& error) {
        if (std::ranges::count(warnings_, error.what()) == 0) warnings_.emplace_back(error.what());
        return std::nullopt;
    }
}

void ModuleFiles::find_binary() {
    const Test belongs = [this](const elf::File& file) { return is_the_binary(module_, file); };
    for (const std::string& run : options_.run_folders)
        if (add(elf::kept_path(run, module_), module_.build_id.empty() ? trusted : belongs)) break;
    if (module_.kind == base::ModuleKind::vdso) return add_own_vdso();

    std::optional<elf::ExcerptedFile> excerpted;
    if (files_.empty()) excerpted = elf::read_excerpts(options_.run_folders, elf::kept_id(module_));
    const bool has_original = add_original();
    if (excerpted && !(has_original && excerpted->is_part_of(files_.back().image)))
        files_.push_front(std::move(excerpted->file));
    if (!files_.empty()) return;
    if (const auto path = download(module_.build_id, Artifact::executable)) add(*path, belongs);
}

bool ModuleFiles::add_original() {
    const Test belongs = [this](const elf::File& file) { return is_the_binary(module_, file); };
    return std::ranges::any_of(original_paths(options_, module_),
                               [&](const std::string& path) { return add(path, belongs); });
}

void ModuleFiles::add_own_vdso() {
    const auto* const header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
    if (header == nullptr) return;
    const std::size_t size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
    auto image = elf::Image::parse({reinterpret_cast<const std::uint8_t*>(header), size});
    if (!image) return;
    elf::File file{module_.path, {}, std::move(*image)};
    if (is_the_binary(module_, file)) files_.push_back(std::move(file));
}

void ModuleFiles::find_debug_file() {
    const auto satisfied = [this] {
        return with_section(".symtab") != nullptr && (with_dwarf() != nullptr || !(options_.inlines || options_.lines));
    };
    const elf::File* linking = with_section(".gnu_debuglink");
    const auto link = linking != nullptr ? elf::debug_link(linking->image) : std::nullopt;
    const Test belongs = [&](const elf::File& file) {
        return is_the_binary(module_, file) || (link && elf::is_debug_file_of(file, module_.build_id, *link));
    };

    for (const std::string& run : options_.run_folders)
        if (!satisfied()) add(elf::kept_debug_path(run, elf::kept_id(module_)), trusted);

    std::vector<std::string> paths = paths_by_build_id(options_, module_.build_id, ".debug");
    if (link) {
        append(paths, elf::paths_beside(options_.sysroot + module_.path, *link));
        append(paths, elf::paths_beside(module_.path, *link));
        append(paths, paths_by_name(options_, module_, link->name));
    }
    append(paths, paths_by_name(options_, module_, std::string(base::base_name(module_.path)) + ".debug"));
    append(paths, paths_by_name(options_, module_, std::string(base::base_name(module_.path))));
    for (const std::string& path : paths)
        if (!satisfied()) add(path, belongs);

    if (satisfied() || with_dwarf() != nullptr) return;
    if (const auto path = download(module_.build_id, Artifact::debug_info)) add(*path, belongs);
}

void ModuleFiles::explain_missing_binary() {
    const std::string identity = module_.build_id.empty() ? "" : fmt::format(" (build id {})", module_.build_id);
    std::string cause = fmt::format("cannot read {}{}", module_.path, identity);
    if (!other_builds_.empty())
        cause = fmt::format("{} is not of the build that ran{} and was not used", other_builds_.front(), identity);
    warnings_.push_back(cause +
                        ", and the run has no copy: its frames have no names. Give --sysroot or --debug-dir "
                        "a folder that holds the file that ran");
}

/// Warns if the binary had DWARF that the run did not keep. A kept copy has the headers of all original sections, which
/// shows that.
void ModuleFiles::explain_missing_dwarf() {
    const auto had_dwarf = [](const elf::File& file) {
        return std::ranges::any_of(file.image.sections(), [](const elf::Section& section) {
            return section.name == ".debug_info" || section.name == ".zdebug_info";
        });
    };
    if (std::ranges::none_of(files_, had_dwarf)) return;
    warnings_.push_back(
        fmt::format("no inlined frames or lines for {}: the run has kept only its functions' names. Give --sysroot "
                    "or --debug-dir a folder that holds the file that ran",
                    module_.path));
}

std::vector<std::string> ModuleFiles::package_paths() const {
    std::vector<std::string> paths = {options_.sysroot + module_.path + ".dwp", module_.path + ".dwp"};
    for (const elf::File& file : files_) paths.push_back(file.path + ".dwp");
    append(paths, paths_by_name(options_, module_, std::string(base::base_name(module_.path)) + ".dwp"));
    return paths;
}

std::vector<std::string> ModuleFiles::split_paths(const std::string& name, const std::string& folder) const {
    const std::string stated = name.starts_with('/') || folder.empty() ? name : folder + "/" + name;
    std::vector<std::string> paths = {options_.sysroot + stated, stated};
    std::vector<std::string> roots = options_.debug_dirs;
    // A relative name starts from the top of the build tree, which usually lies above the binary.
    for (std::string path = module_.path; path.find('/') != std::string::npos;) {
        path.erase(path.rfind('/'));
        roots.push_back(options_.sysroot + path);
    }
    for (const std::string& root : roots)
        for (const std::string& tail : {stated, name, std::string(base::base_name(name))})
            paths.push_back(fmt::format("{}/{}", root, tail));
    return paths;
}

void ModuleFiles::explain_missing_split_files(const std::vector<std::string>& paths) {
    if (paths.empty()) return;
    warnings_.push_back(fmt::format(
        "inlined frames are missing in {}: its split debug file {}{} cannot be read or is of another build. Give "
        "--debug-dir a folder that holds it, or {}.dwp",
        module_.path, paths.front(), paths.size() > 1 ? fmt::format(" (and {} more)", paths.size() - 1) : "",
        base::base_name(module_.path)));
}

const elf::File* ModuleFiles::shared_debug_file(const elf::File& file) {
    const auto link = elf::shared_debug_link(file.image, file.path);
    if (!link) return nullptr;

    std::vector<std::string> paths = {link->path, options_.sysroot + link->path};
    for (const std::string& run : options_.run_folders) paths.push_back(elf::kept_debug_path(run, link->build_id));
    for (const elf::File& other : files_)
        if (const auto other_link = elf::shared_debug_link(other.image, other.path)) paths.push_back(other_link->path);
    append(paths, paths_by_build_id(options_, link->build_id, ".debug"));
    for (const std::string& root : options_.debug_dirs) {
        paths.push_back(fmt::format("{}/{}", root, std::string(base::base_name(link->path))));
        if (const std::size_t tail = link->path.rfind("/.dwz/"); tail != std::string::npos)
            paths.push_back(root + link->path.substr(tail));
    }

    const auto found_at = [&](const std::string& path) {
        shared_ = elf::File::open(path);
        return shared_ && elf::build_id(shared_->image) == link->build_id;
    };
    if (std::ranges::any_of(paths, found_at) || found_at(download(link->build_id, Artifact::debug_info).value_or("")))
        return &*shared_;
    throw base::Error(fmt::format("its dwz file {} (build id {}) is missing", link->path, link->build_id));
}

}  // namespace mpisample::symbols

#include "record/sampling/module_catalog.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "arch/cpu.hpp"
#include "base/text.hpp"
#include "channel/fingerprint.hpp"
#include "elf/identity.hpp"
#include "runtimes/containers.hpp"

namespace mpisample::record {
namespace {

constexpr std::size_t most_modules = 0xffff;

void read_contents(KnownModule& module, base::Bytes bytes) {
    const auto image = elf::Image::parse(bytes);
    const auto identity = elf::identify(bytes);
    if (!image || !identity) return;
    module.bytes = bytes;
    module.segments = image->segments();
    module.description.build_id = identity->build_id;
    module.description.content_id = identity->content_id;
}

base::Bytes file_bytes_of(const KnownModule& module, const Elf64_Phdr& segment) {
    const base::Bytes rest = module.bytes.subspan(std::min(segment.p_offset, module.bytes.size()));
    return rest.first(std::min(segment.p_filesz, rest.size()));
}

std::optional<std::uint64_t> bias_of(const KnownModule& module, const CodeRegion& region) {
    for (const Elf64_Phdr& segment : module.segments) {
        const bool holds = segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
                           region.offset + arch::page_size() > segment.p_offset &&
                           region.offset < segment.p_offset + segment.p_filesz;
        if (holds) return region.start - region.offset + segment.p_offset - segment.p_vaddr;
    }
    return std::nullopt;
}

/// Compares the start of the file, which holds the build id, with the process's memory. This is for file systems that
/// show a different inode number in /proc/PID/maps than to stat.
bool starts_like_memory(const KnownModule& module, pid_t pid, std::uint64_t bias) {
    const auto first = std::find_if(module.segments.begin(), module.segments.end(),
                                    [](const Elf64_Phdr& segment) { return segment.p_type == PT_LOAD; });
    const base::Bytes expected = file_bytes_of(module, *first);
    std::array<std::uint8_t, 1024> found;
    const std::size_t size = std::min(found.size(), expected.size());
    const base::Descriptor memory = base::open_for_reading(fmt::format("/proc/{}/mem", pid));
    return pread(memory.get(), found.data(), size, static_cast<off_t>(bias + first->p_vaddr)) ==
               static_cast<ssize_t>(size) &&
           std::equal(found.begin(), found.begin() + static_cast<std::ptrdiff_t>(size), expected.begin());
}

}  // namespace

const unwind::FrameTables* KnownModule::tables() {
    if (!file_tables) file_tables.emplace(bytes);
    return file_tables->tables();
}

unwind::Supplement KnownModule::supplement(std::uint64_t address) {
    if (!other_rules) {
        // Deriving rules from podman's instructions would hold up each container's start for seconds.
        const bool is_runtime = runtimes::is_go_runtime_program(file_name(description.path));
        other_rules = std::make_unique<derive::ModuleRules>(bytes, description.path,
                                                            is_runtime ? 0 : derive::ModuleRules::usual_budget);
    }
    return other_rules->find(address);
}

ModuleCatalog::ModuleCatalog() {
    add({format::ModuleKind::anonymous, "[anonymous]", "", ""});
    const std::string boot_id = base::read_file("/proc/sys/kernel/random/boot_id").value_or("");
    add({format::ModuleKind::kernel, "[kernel]", "", std::string(base::trim(boot_id))});
}

KnownModule& ModuleCatalog::add(format::Module description) {
    KnownModule& module = modules_.emplace_back();
    module.number = static_cast<std::uint32_t>(modules_.size() - 1);
    module.description = std::move(description);
    return module;
}

/// The kernel maps the same image into every process, and so into ours.
KnownModule& ModuleCatalog::vdso() {
    if (vdso_ != nullptr) return *vdso_;
    vdso_ = &add({format::ModuleKind::vdso, "[vdso]", "", ""});
    if (const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR))) {
        read_contents(*vdso_, {header->e_ident, header->e_shoff + std::size_t{header->e_shnum} * header->e_shentsize});
    }
    return *vdso_;
}

KnownModule* ModuleCatalog::open(const std::string& path, pid_t contained) {
    const base::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) || modules_.size() >= most_modules)
        return nullptr;
    KnownModule*& known =
        by_file_[{status.st_dev, status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_size}];
    if (known != nullptr && known->in_image && contained != 0) known->in_image->add_user(contained, file);
    if (known != nullptr) return known;

    const std::string real_path(without_deleted_mark(link_target(fmt::format("/proc/self/fd/{}", file.get()))));
    const bool is_ours = file_name(real_path).starts_with("libmpisample-agent");
    known = &add({is_ours ? format::ModuleKind::profiler : format::ModuleKind::file, real_path, "", ""});
    known->inode = status.st_ino;
    known->mapping = base::Mapping::read_only(file.get());
    if (contained != 0 && known->mapping) {
        image_files_.push_back(&known->in_image.emplace(known->mapping.bytes()));
        known->in_image->add_user(contained, file);
    }
    return known;
}

KnownModule& ModuleCatalog::missing(std::string_view path, const std::string& build_id) {
    if (modules_.size() >= most_modules) return modules_[anonymous];
    KnownModule*& known = missing_[{std::string(path), build_id}];
    // No real file has the content id "00", so none will be mistaken for this module later.
    if (known == nullptr)
        known = &add({format::ModuleKind::file, std::string(path), build_id, build_id.empty() ? "00" : ""});
    return *known;
}

base::PackedFrame ModuleCatalog::label_frame(format::ModuleKind kind, std::string_view name, std::string_view file,
                                             std::uint32_t line) {
    constexpr std::size_t kept_for_files = 4096;
    std::tuple key{kind, std::string(name), std::string(file)};
    if (const auto known = labels_.find(key); known != labels_.end()) return {known->second, line};
    if (modules_.size() + kept_for_files >= most_modules) return {anonymous, 0};
    const std::uint32_t number = add({kind, std::get<2>(key), "", "", 0, 0, std::get<1>(key)}).number;
    labels_.emplace(std::move(key), number);
    return {number, line};
}

void ModuleCatalog::hold_files_of(pid_t pid) {
    const pid_t contained = is_in_container(pid) ? pid : 0;
    for (const CodeRegion& region : code_regions(pid)) {
        if (region.inode == 0 || !held_.emplace(region.inode, region.path, contained).second) continue;
        // Open the host's path first: if the container uses the host's own file, it need not be released with the
        // image.
        open(region.path);
        if (contained != 0) open(path_through_root_of(pid, region.path), contained);
    }
}

std::vector<std::shared_ptr<void>> ModuleCatalog::leave_images(const std::function<bool(pid_t)>& has_ended) {
    std::vector<std::shared_ptr<void>> endings;
    for (ImageFile* file : image_files_) {
        if (std::shared_ptr<void> ending = file->drop_users_if(has_ended)) endings.push_back(std::move(ending));
    }
    return endings;
}

KnownModule* ModuleCatalog::find(std::string_view path, pid_t pid, const Test& is_loaded_one) {
    path = without_deleted_mark(path);
    const auto passes = [&](KnownModule* module) {
        if (module == nullptr || (module->in_image && !module->in_image->is_mapped())) return false;
        if (module->bytes.empty()) read_contents(*module, module->mapping.bytes());
        if (module->bytes.empty() || !is_loaded_one(*module)) return false;
        if (module->in_image) module->in_image->add_user(pid);
        return true;
    };
    if (KnownModule* module = open(std::string(path)); passes(module)) return module;
    // After a chroot, the process's path is only the tail of the path under which we hold the file.
    for (KnownModule& module : modules_) {
        if (module.description.path.ends_with(path) && passes(&module)) return &module;
    }
    // A deleted program, and a file in a container, can be read through the process.
    for (const std::string& place : {fmt::format("/proc/{}/exe", pid), path_through_root_of(pid, path)}) {
        if (KnownModule* module = open(place, is_in_container(pid) ? pid : 0); passes(module)) return module;
    }
    return nullptr;
}

KnownModule& ModuleCatalog::from_agent(const channel::ModuleEntry& entry, std::string_view path, pid_t pid) {
    if (entry.is_vdso) return vdso();
    const auto is_loaded_one = [&](const KnownModule& module) {
        const auto bytes_of = [&](const Elf64_Phdr& segment) { return file_bytes_of(module, segment); };
        return entry.fingerprint == channel::fingerprint(module.segments, bytes_of);
    };
    if (KnownModule* module = find(path, pid, is_loaded_one)) return *module;
    // The path may be a symbolic link that has changed, or relative to an earlier working directory. So try the maps.
    const std::vector<CodeRegion> regions = code_regions(pid);
    const auto region =
        std::find_if(regions.begin(), regions.end(), [&](const auto& r) { return r.start >= entry.bias; });
    if (KnownModule* module = region != regions.end() ? find(region->path, pid, is_loaded_one) : nullptr)
        return *module;
    const std::size_t id_size = std::min<std::size_t>(entry.build_id_size, entry.build_id.size());
    return missing(without_deleted_mark(path), base::to_hex({entry.build_id.data(), id_size}));
}

std::pair<KnownModule*, std::uint64_t> ModuleCatalog::from_region(const CodeRegion& region, pid_t pid) {
    if (region.path == "[vdso]") return {&vdso(), region.start};
    if (!region.path.starts_with('/') || region.inode == 0) return {&modules_[anonymous], 0};
    std::optional<std::uint64_t> bias;
    KnownModule* found = find(region.path, pid, [&](const KnownModule& module) {
        bias = bias_of(module, region);
        return bias && (module.inode == region.inode || starts_like_memory(module, pid, *bias));
    });
    if (found != nullptr) return {found, *bias};
    return {&missing(without_deleted_mark(region.path), ""), region.start - region.offset};
}

}  // namespace mpisample::record

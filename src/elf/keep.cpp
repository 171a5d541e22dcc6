#include "mpisample/elf/keep.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "kept_file.hpp"
#include "mpisample/base/error.hpp"
#include "mpisample/elf/extract.hpp"
#include "mpisample/elf/file.hpp"
#include "mpisample/elf/identity.hpp"

namespace mpisample::elf {
namespace {

/// Each level holds those before it. Near the limit a copy falls back to a lower one.
enum class Detail { symbols, everything, nothing };

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

bool gives_symbols(const Section& section) {
    const std::uint32_t type = section.header.sh_type;
    const bool loaded = (section.header.sh_flags & SHF_ALLOC) != 0;
    return type == SHT_SYMTAB || type == SHT_DYNSYM || type == SHT_STRTAB ||
           (loaded && (type == SHT_NOTE || type == SHT_RELA)) || section.name == ".eh_frame" ||
           starts_with_any(section.name, {".plt", ".iplt", ".gnu_debuglink", ".gnu_debugdata"});
}

bool gives_derived_names(const Section& section) {
    return starts_with_any(section.name, {".text", ".rodata", ".data", ".relr"});
}

std::vector<Section> sections_to_keep(const Image& image, Detail detail) {
    const bool stripped = image.section(".symtab") == nullptr;
    std::vector<Section> sections = image.sections();
    for (Section& section : sections) {
        const bool gives_more = is_naming_dwarf(section.name) || (stripped && gives_derived_names(section));
        if (!section.bytes.empty() && (gives_symbols(section) || (detail == Detail::everything && gives_more)))
            continue;
        // It stays as a header, so that the indices of the others hold.
        section.bytes = {};
        section.header.sh_type = SHT_NOBITS;
        section.header.sh_flags &= ~Elf64_Xword{SHF_COMPRESSED};
    }
    return sections;
}

std::string left_out_message(const std::string& path, Detail detail) {
    return fmt::format(
        "{} {} would pass the limit of --keep-binaries. Raise it, or leave the file as it is until you "
        "have collapsed the run",
        detail == Detail::nothing ? "a copy of" : "only the symbols were kept: more of", path);
}

KeepResult keep_image(const std::string& destination, const Image& image, const std::string& source,
                      std::uint64_t limit) {
    KeptFile copy(destination);
    if (copy.claimed_by_another()) return {};
    try {
        for (const Detail detail : {Detail::everything, Detail::symbols}) {
            const std::vector<Section> sections = sections_to_keep(image, detail);
            const Extract extract(image.header(), sections);
            if (!copy.reserve(extract.size(), limit)) continue;
            for (std::size_t i = 1; i < sections.size(); ++i) copy.write(extract.offset_of(i), sections[i].bytes);
            for (const Extract::Piece& piece : extract.framing()) copy.write(piece.offset, piece.bytes);
            return {true, detail == Detail::everything ? "" : left_out_message(source, detail)};
        }
        return {false, left_out_message(source, Detail::nothing)};
    } catch (const base::Error& error) {
        return {false, fmt::format("cannot keep a copy of {}: {}. Leave the file as it is until you have collapsed "
                                   "the run",
                                   source, error.what())};
    }
}

/// Debug files that a user made are rebuilt with the binary. Those of the system's packages can be had again.
class DebugFileKeeper {
public:
    DebugFileKeeper(const std::string& run_folder, std::uint64_t limit, KeepResult& result)
        : run_folder_(run_folder), limit_(limit), result_(result) {}

    void keep_separate(const Image& binary, const format::Module& module) {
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
    }

    const std::string& run_folder_;
    std::uint64_t limit_;
    KeepResult& result_;
};

std::string path_in_run(const std::string& run_folder, std::string name) {
    std::ranges::replace(name, '/', '_');
    return run_folder + "/binaries/" + name;
}

}  // namespace

std::string kept_path(const std::string& run_folder, const format::Module& module) {
    if (module.kind == format::ModuleKind::kernel) return path_in_run(run_folder, module.content_id + ".kernel");
    return path_in_run(run_folder, (module.build_id.empty() ? module.content_id : module.build_id) + ".elf");
}

std::string kept_debug_path(const std::string& run_folder, const std::string& id) {
    return path_in_run(run_folder, id + ".debug");
}

KeepResult keep_binary(const std::string& run_folder, const format::Module& module, base::Bytes file,
                       std::uint64_t limit_bytes) {
    const bool has_file = module.kind == format::ModuleKind::file || module.kind == format::ModuleKind::vdso;
    if (limit_bytes == 0 || !has_file || (module.build_id.empty() && module.content_id.empty())) return {};
    const auto image = Image::parse(file);
    if (!image) return {};

    KeepResult result = keep_image(kept_path(run_folder, module), *image, module.path, limit_bytes);
    if (result.kept && module.kind == format::ModuleKind::file) {
        DebugFileKeeper keeper(run_folder, limit_bytes, result);
        keeper.keep_separate(*image, module);
        keeper.keep_shared(*image, module.path);
    }
    return result;
}

}  // namespace mpisample::elf

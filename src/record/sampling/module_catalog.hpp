#pragma once

#include <sys/types.h>

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <tuple>

#include "base/file.hpp"
#include "channel/layout.hpp"
#include "derive/module_rules.hpp"
#include "elf/image.hpp"
#include "format/records.hpp"
#include "record/sampling/image_file.hpp"
#include "record/sampling/proc.hpp"
#include "unwind/file_tables.hpp"

namespace mpisample::record {

struct KnownModule {
    std::uint32_t number = 0;  ///< Its index in the catalog, which the wrapper's PackedFrames use.
    format::Module description;
    std::uint64_t inode = 0;
    base::Mapping mapping;
    std::optional<ImageFile> in_image;  ///< For a file that only a container has.
    base::Bytes bytes;                  ///< Empty if the file that was loaded can no longer be read.
    std::vector<Elf64_Phdr> segments;
    std::optional<unwind::FileTables> file_tables;
    std::unique_ptr<derive::ModuleRules> other_rules;
    std::optional<format::ModuleId> id;  ///< Its id in the sample file, once a stack has needed it.

    const unwind::FrameTables* tables();

    /// Unwind rules for an address that the module's own tables do not cover. They are valid until the next call.
    unwind::Supplement supplement(std::uint64_t address);
};

/// The files that the rank's processes have loaded, each listed once, whichever engine found it. A file's contents are
/// used only if it is still the one that was loaded.
class ModuleCatalog {
public:
    static constexpr std::uint32_t anonymous = 0;
    static constexpr std::uint32_t kernel = 1;

    ModuleCatalog();

    KnownModule& operator[](std::uint32_t number) { return modules_[number]; }
    const std::deque<KnownModule>& all() const { return modules_; }

    /// Maps the files that a process has loaded, without reading them. Otherwise a file that is rebuilt before its
    /// first sample would be lost.
    void hold_files_of(pid_t pid);

    /// Returns objects whose destruction unmaps the files of the containers that have ended. See ImageFile.
    std::vector<std::shared_ptr<void>> leave_images(const std::function<bool(pid_t)>& has_ended);

    /// The module that an agent in process `pid` has described.
    KnownModule& from_agent(const channel::ModuleEntry& entry, std::string_view path, pid_t pid);

    /// The module that is mapped in this region, and its load bias.
    std::pair<KnownModule*, std::uint64_t> from_region(const CodeRegion& region, pid_t pid);

    /// The frame of a label (see base/module.hpp). If there are too many labels, it is an anonymous frame.
    base::PackedFrame label_frame(format::ModuleKind kind, std::string_view name, std::string_view file,
                                  std::uint32_t line);

private:
    using Test = std::function<bool(const KnownModule&)>;

    KnownModule* find(std::string_view path, pid_t pid, const Test& is_loaded_one);
    KnownModule& add(format::Module description);
    KnownModule& vdso();
    /// `contained` is 0, or the process in a container through whose /proc entry the path leads.
    KnownModule* open(const std::string& path, pid_t contained = 0);
    KnownModule& missing(std::string_view path, const std::string& build_id);

    std::deque<KnownModule> modules_;
    std::map<std::tuple<dev_t, ino_t, std::int64_t, std::int64_t, off_t>, KnownModule*> by_file_;
    std::map<std::pair<std::string, std::string>, KnownModule*> missing_;
    std::map<std::tuple<format::ModuleKind, std::string, std::string>, std::uint32_t> labels_;
    /// What hold_files_of() has seen: inode, path, `contained`.
    std::set<std::tuple<std::uint64_t, std::string, pid_t>> held_;
    std::vector<ImageFile*> image_files_;
    KnownModule* vdso_ = nullptr;
};

}  // namespace mpisample::record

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
    std::uint32_t number = 0;  ///< In the catalog, and so in the wrapper's PackedFrames.
    format::Module description;
    std::uint64_t inode = 0;
    base::Mapping mapping;
    std::optional<ImageFile> in_image;  ///< For a file that only a container has.
    base::Bytes bytes;                  ///< Empty if the file that was loaded cannot be had.
    std::vector<Elf64_Phdr> segments;
    std::optional<unwind::FileTables> file_tables;
    std::unique_ptr<derive::ModuleRules> other_rules;
    std::optional<format::ModuleId> id;  ///< In the sample file, once a stack has needed it.

    const unwind::FrameTables* tables();

    /// For an address that an agent's tables, or these, leave out. It lasts until the next call.
    unwind::Supplement supplement(std::uint64_t address);
};

/// The files that the rank's processes have loaded, each once, whichever engine came upon it. A file is used only
/// if it is still the one that was loaded.
class ModuleCatalog {
public:
    static constexpr std::uint32_t anonymous = 0;
    static constexpr std::uint32_t kernel = 1;

    ModuleCatalog();

    KnownModule& operator[](std::uint32_t number) { return modules_[number]; }
    const std::deque<KnownModule>& all() const { return modules_; }

    /// Maps, without reading them, the files that a process has loaded. One of them may be rebuilt before its first
    /// sample, and could not be had then.
    void hold_files_of(pid_t pid);

    /// The objects whose end gives up the files of containers that have ended. See ImageFile.
    std::vector<std::shared_ptr<void>> leave_images(const std::function<bool(pid_t)>& has_ended);

    /// The module that an agent in process `pid` has described.
    KnownModule& from_agent(const channel::ModuleEntry& entry, std::string_view path, pid_t pid);

    /// The module that is mapped there, and the bias with which.
    std::pair<KnownModule*, std::uint64_t> from_region(const CodeRegion& region, pid_t pid);

    /// A frame for a function that has only a name. It is that of anonymous code if there are too many.
    base::PackedFrame label_frame(format::ModuleKind kind, std::string_view name, std::string_view file,
                                  std::uint32_t line);

private:
    using Test = std::function<bool(const KnownModule&)>;

    KnownModule* find(std::string_view path, pid_t pid, const Test& is_loaded_one);
    KnownModule& add(format::Module description);
    KnownModule& vdso();
    /// `contained` is the process in a container through which the path leads, if any.
    KnownModule* open(const std::string& path, pid_t contained = 0);
    KnownModule& missing(std::string_view path, const std::string& build_id);

    std::deque<KnownModule> modules_;
    std::map<std::tuple<dev_t, ino_t, std::int64_t, std::int64_t, off_t>, KnownModule*> by_file_;
    std::map<std::pair<std::string, std::string>, KnownModule*> missing_;
    std::map<std::tuple<format::ModuleKind, std::string, std::string>, std::uint32_t> labels_;
    std::set<std::tuple<std::uint64_t, std::string, pid_t>> held_;  ///< Inodes, paths, and `contained`.
    std::vector<ImageFile*> image_files_;
    KnownModule* vdso_ = nullptr;
};

}  // namespace mpisample::record

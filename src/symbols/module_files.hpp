#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "elf/file.hpp"
#include "symbols/debuginfod.hpp"
#include "symbols/symbolizer.hpp"

namespace mpisample::symbols {

/// The binary itself, if the build that ran can still be found. Unlike a kept copy, it has the code.
std::optional<elf::File> open_original(const Options& options, const base::Module& module);

/// Finds the files that describe one module: the run's copy or excerpts of it, the binary itself, and debug files. Each
/// is verified to be of the recorded build before it is used.
class ModuleFiles {
public:
    ModuleFiles(const Options& options, const base::Module& module, std::vector<std::string>& warnings);

    /// The first file that has this section, or null. The run's own copy comes first, because renaming a function
    /// need not change the build id.
    const elf::File* with_section(std::string_view name) const;

    const elf::File* with_dwarf() const;

    /// The dwz file that a file refers to. Null if it refers to none. Throws base::Error if it cannot be found.
    const elf::File* shared_debug_file(const elf::File& file);

    /// The paths at which to look for a .dwp package, and for the split file `name` of a unit that was compiled in
    /// `folder`.
    std::vector<std::string> package_paths() const;
    std::vector<std::string> split_paths(const std::string& name, const std::string& folder) const;

    /// Warns of these files, with one message.
    void explain_missing_split_files(const std::vector<std::string>& paths);

    const std::deque<elf::File>& all() const { return files_; }

private:
    using Test = std::function<bool(const elf::File&)>;

    void find_binary();
    bool add_original();
    void add_own_vdso();
    void find_debug_file();
    void explain_missing_binary();
    void explain_missing_dwarf();

    bool add(const std::string& path, const Test& belongs);
    std::optional<std::string> download(const std::string& build_id, Artifact artifact);

    const Options& options_;
    const base::Module& module_;
    std::vector<std::string>& warnings_;
    std::deque<elf::File> files_;
    std::optional<elf::File> shared_;
    std::vector<std::string> other_builds_;
};

}  // namespace mpisample::symbols

#pragma once

#include <atomic>
#include <deque>
#include <optional>
#include <unordered_set>
#include <vector>

#include "elf/keep.hpp"
#include "format/records.hpp"
#include "record/sampling/module_catalog.hpp"
#include "record/storage/storage.hpp"

namespace mpisample::record {

/// Has the storage keep what naming the rank's frames needs. It only takes notes; the work is done in the background.
class NameKeeper {
public:
    /// `ranks` is 0 if it is not known. With a limit of 0, only the kernel's symbols are kept.
    NameKeeper(Storage& storage, std::uint32_t ranks, std::uint64_t limit_bytes)
        : storage_(storage), ranks_(ranks), limit_bytes_(limit_bytes) {}

    /// When the sample file has defined the module. It has to last until the storage has finished.
    void add_module(format::ModuleId id, const KnownModule& module);

    /// For every frame that the sample file holds.
    void add_frame(format::Frame frame);

    /// Starts on the frames that were added since the last call.
    void flush();

private:
    /// The kernel or a large file, of which only what its recorded addresses need is kept.
    struct Source {
        format::Module description;
        std::span<std::uint8_t> mapped;
        std::atomic<bool> needs_addresses = true;  ///< Until the background has found that it does not.
        std::unordered_set<std::uint64_t> seen;
        std::vector<std::uint64_t> unsent;
    };

    // For the background.
    elf::Keeper& keeper_for(const std::string& run_folder);
    void keep_addresses(const std::string& run_folder, const Source& source, std::span<const std::uint64_t> addresses);
    void pass_on(const elf::KeepResult& result);

    Storage& storage_;
    std::uint32_t ranks_;
    std::uint64_t limit_bytes_;
    std::deque<Source> sources_;
    std::vector<Source*> source_by_id_;  ///< Null for most modules.
    std::optional<elf::Keeper> keeper_;  ///< The background's.
};

}  // namespace mpisample::record

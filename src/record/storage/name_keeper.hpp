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

/// Saves in the run's folder what is needed to symbolise the rank's frames later: copies or excerpts of binaries, and
/// kernel symbols. Its methods only take notes. The work is done on the Storage's background thread.
class NameKeeper {
public:
    /// `ranks` is 0 if it is not known. With a limit of 0, only the kernel's symbols are kept.
    NameKeeper(Storage& storage, std::uint32_t ranks, std::uint64_t limit_bytes)
        : storage_(storage), ranks_(ranks), limit_bytes_(limit_bytes) {}

    /// Call it when the sample file has defined the module, which must stay valid until the storage has finished.
    void add_module(format::ModuleId id, const KnownModule& module);

    /// Call it for every frame that goes into the sample file.
    void add_frame(format::Frame frame);

    /// Queues the work for the frames that were added since the last call.
    void flush();

private:
    /// The kernel or a large file, of which only what its recorded addresses need is kept.
    struct Source {
        format::Module description;
        std::span<std::uint8_t> mapped;
        std::atomic<bool> needs_addresses = true;  ///< Until the background thread finds that it does not.
        std::unordered_set<std::uint64_t> seen;
        std::vector<std::uint64_t> unsent;
    };

    // These run on the background thread.
    elf::Keeper& keeper_for(const std::string& run_folder);
    void keep_addresses(const std::string& run_folder, const Source& source, std::span<const std::uint64_t> addresses);
    void pass_on(const elf::KeepResult& result);

    Storage& storage_;
    std::uint32_t ranks_;
    std::uint64_t limit_bytes_;
    std::deque<Source> sources_;
    std::vector<Source*> source_by_id_;  ///< Null for most modules.
    std::optional<elf::Keeper> keeper_;  ///< Used only by the background thread.
};

}  // namespace mpisample::record

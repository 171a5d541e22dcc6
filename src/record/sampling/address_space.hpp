#pragma once

#include <map>

#include "record/sampling/module_catalog.hpp"
#include "unwind/walk.hpp"

namespace mpisample::record {

/// The executable mappings of one process, for unwinding its stacks from the wrapper.
class AddressSpace {
public:
    AddressSpace(pid_t pid, ModuleCatalog& catalog) : pid_(pid), catalog_(catalog) {}

    /// These two follow perf's mmap and exec records, so that each sample sees the mappings of its own moment.
    void map(CodeRegion region);
    void clear();

    /// Reads the current mappings from /proc.
    void reload();

    /// For a sample from the ring: finds code by the recorded mappings, and in /proc only if they lack the address.
    bool find_recorded(std::uint64_t pc, unwind::Code& code);

    /// For a sleeping thread: finds code by the current mappings. Each is checked against /proc once after
    /// begin_check().
    bool find_present(std::uint64_t pc, unwind::Code& code);
    void begin_check() { ++check_; }

    bool is_outermost(std::uint64_t sp);

    unwind::Supplement supplement(base::PackedFrame frame) {
        return catalog_[frame.module()].supplement(frame.address());
    }

    /// The load bias of a module in which code has just been found.
    std::uint64_t bias_of(std::uint32_t module) const;
    ModuleCatalog& catalog() const { return catalog_; }

private:
    struct Region {
        CodeRegion place;
        KnownModule* module = nullptr;
        std::uint64_t bias = 0;
        std::uint64_t checked_in = 0;
    };

    Region* region_at(std::uint64_t pc);
    bool describe(Region* region, unwind::Code& code);

    pid_t pid_;
    ModuleCatalog& catalog_;
    std::map<std::uint64_t, Region> regions_;  ///< By their start.
    std::uint64_t initial_sp_ = 0;
    std::uint64_t check_ = 1;
    std::uint64_t reloaded_in_ = 0;
    std::int64_t next_search_ns_ = 0;
};

}  // namespace mpisample::record

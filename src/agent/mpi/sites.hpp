#pragma once

// Identifies an MPI call's site, which is its function plus its innermost few callers, and counts the call there by
// message size.
//
// Programs call MPI through their own wrapper functions, so the return address alone says little. But unwinding at
// every call would cost a microsecond. So the stack is unwound only the first time, and the site remembers where on the
// stack each return address lay. A later call has the same callers if it has the same stack pointer, and those stack
// words still hold the same addresses.

#include "agent/tracing/traced_thread.hpp"

namespace mpisample::agent::mpi {

namespace shared = channel::shared;

/// A view of the calling thread's tables. The thread must be attached to the tracer.
class Sites {
public:
    Sites() : counts_(tracing::traced_thread.tree.calls().mpi_counts) {}

    /// Null if the table is full. With an `sp` of 0, the site has only one caller.
    shared::Site* find(tracing::Function function, std::uintptr_t return_address, std::uintptr_t sp) const {
        for (std::uint32_t index = bucket(return_address, sp); index != 0;
             index = counts_.sites[index].next_in_bucket) {
            shared::Site& site = counts_.sites[index];
            if (site.return_address == return_address && site.sp == sp &&
                site.function == static_cast<std::uint64_t>(function) && has_same_callers(site))
                return &site;
        }
        return add(function, return_address, sp);
    }

    /// Null if the table is full.
    shared::SizeCounts* size_at(shared::Site& site, std::uint32_t size_class) const {
        shared::SizeCounts& last = counts_.sizes[site.last_size];
        return site.last_size != 0 && last.size_class == size_class ? &last : other_size_at(site, size_class);
    }

    shared::MpiCounts& counts() const { return counts_; }

private:
    std::uint32_t& bucket(std::uintptr_t return_address, std::uintptr_t sp) const {
        return counts_
            .site_buckets[((return_address + 31 * sp) * 0x9e3779b97f4a7c15 >> 40) % std::size(counts_.site_buckets)];
    }

    /// Compares from the innermost caller outwards. Each match proves the next frame's layout, so every read is safe.
    static bool has_same_callers(const shared::Site& site) {
        for (std::uint32_t index = 0; index + 1 < site.caller_count; ++index) {
            if (*reinterpret_cast<const std::uintptr_t*>(site.sp + site.slots[index]) != site.return_addresses[index])
                return false;
        }
        return true;
    }

    shared::Site* add(tracing::Function function, std::uintptr_t return_address, std::uintptr_t sp) const;
    shared::SizeCounts* other_size_at(shared::Site& site, std::uint32_t size_class) const;

    shared::MpiCounts& counts_;
};

}  // namespace mpisample::agent::mpi

#include "agent/mpi/sites.hpp"

#include <array>

#include "agent/process/services.hpp"

namespace mpisample::agent::mpi {

[[gnu::noinline]] shared::Site* Sites::add(tracing::Function function, std::uintptr_t return_address,
                                           std::uintptr_t sp) const {
    // Reserve the last entries for sites with one caller. A stack pointer that keeps changing could otherwise use them
    // all.
    constexpr std::uint32_t most_with_callers = shared::MpiCounts::most_sites - 1024;
    const std::uint32_t index = counts_.last_site.get() + 1;
    if (sp != 0 && (index >= most_with_callers || !agent::has_stack_room(sp))) return find(function, return_address, 0);
    if (function == tracing::Function::none || index == shared::MpiCounts::most_sites) return nullptr;

    shared::Site& site = counts_.sites[index];
    site.function = static_cast<std::uint64_t>(function);
    site.return_address = return_address;
    site.sp = sp;
    site.callers[0] = tracing::locate_caller(return_address);
    std::array<agent::FurtherCaller, shared::Site::most_callers - 1> further;
    const std::size_t count = sp != 0 ? agent::read_further_callers(sp, further) : 0;
    for (std::size_t place = 0; place < count; ++place) {
        site.slots[place] = static_cast<std::uint32_t>(further[place].slot - sp);
        site.return_addresses[place] = *reinterpret_cast<const std::uintptr_t*>(further[place].slot);
        site.callers[place + 1] = further[place].frame;
    }
    site.caller_count = static_cast<std::uint32_t>(count + 1);
    site.next_in_bucket = std::exchange(bucket(return_address, sp), index);
    counts_.last_site.set(index);
    return &site;
}

[[gnu::noinline]] shared::SizeCounts* Sites::other_size_at(shared::Site& site, std::uint32_t size_class) const {
    std::uint32_t index = site.first_size;
    while (index != 0 && counts_.sizes[index].size_class != size_class) index = counts_.sizes[index].next_of_site;
    if (index == 0) {
        index = counts_.last_size.get() + 1;
        if (index == shared::MpiCounts::most_sizes) return nullptr;
        shared::SizeCounts& size = counts_.sizes[index];
        size.site = static_cast<std::uint32_t>(&site - counts_.sites);
        size.size_class = size_class;
        size.next_of_site = std::exchange(site.first_size, index);
        counts_.last_size.set(index);
    }
    return &counts_.sizes[site.last_size = index];
}

}  // namespace mpisample::agent::mpi

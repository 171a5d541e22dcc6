#include "agent/process/own_memory.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "agent/process/limits.hpp"
#include "agent/process/process.hpp"
#include "arch/cpu.hpp"
#include "arch/system_call.hpp"

// The linker's names for the bounds of this library.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], _end[];

namespace mpisample::agent {
namespace {

constexpr std::uintptr_t being_filled = 1;

struct OwnMapping {
    std::atomic<std::uintptr_t> start;
    std::size_t size;
    bool is_queue;
};

/// Each thread has a queue and a private block, and may have traced calls, Python frames and scratch memory.
constinit std::array<OwnMapping, 5 * channel::max_slots> own_mappings{};
std::atomic<bool> new_mappings_are_locked;

void* remember(long address, std::size_t size, bool is_queue) {
    if (address < 0) return nullptr;
    for (OwnMapping& mapping : own_mappings) {
        std::uintptr_t unused = 0;
        if (!mapping.start.compare_exchange_strong(unused, being_filled)) continue;
        mapping.size = size;
        mapping.is_queue = is_queue;
        mapping.start = static_cast<std::uintptr_t>(address);
        break;
    }
    return reinterpret_cast<void*>(address);
}

// Maps a part of the channel without a descriptor, since the agent keeps none. mremap with an old size of 0 makes a
// second mapping of a shared file, which starts at an already mapped page and may have any length: see mremap(2). So
// this maps from the Channel's last page to the end of the part, and unmaps what lies before the part. It covers a long
// distance in several steps, so as not to exceed the program's `ulimit -v`.
long map_from_channel(channel::Part part) {
    if (this_process.channel == nullptr || part.end() > this_process.channel->file_size) return -1;
    const std::size_t longest_step = soft_limit(RLIMIT_AS) == RLIM_INFINITY ? 256 << 20 : 2 << 20;
    long from = reinterpret_cast<long>(this_process.channel + 1) - static_cast<long>(arch::page_size());
    for (std::size_t left = arch::page_size() + part.offset - sizeof(channel::Channel), taken = 0;; ++taken) {
        const std::size_t step = std::min(left, longest_step);
        left -= step;
        const long start =
            system_call(SYS_mremap, from, 0, step + (left == 0 ? part.size : arch::page_size()), MREMAP_MAYMOVE);
        if (taken != 0) system_call(SYS_munmap, from, arch::page_size());
        if (start < 0) return start;
        system_call(SYS_munmap, start, step);
        from = start + static_cast<long>(step);
        if (left == 0) break;
    }
    return from;
}

}  // namespace

void* map_private(std::size_t size) {
    // Under MCL_FUTURE the kernel would allocate and lock all pages at once, but not those of a PROT_NONE mapping.
    const bool locked = new_mappings_are_locked;
    size = (size + arch::page_size() - 1) & -arch::page_size();
    const long address = system_call(SYS_mmap, 0, size, locked ? PROT_NONE : PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (address >= 0 && locked) {
        system_call(SYS_munlock, address, size);
        system_call(SYS_mprotect, address, size, PROT_READ | PROT_WRITE);
    }
    return remember(address, size, false);
}

channel::Channel* map_channel(long fd) {
    constexpr std::size_t size = sizeof(channel::Channel);
    const long address = system_call(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (address >= 0) system_call(SYS_madvise, address, size, MADV_DONTDUMP);
    return static_cast<channel::Channel*>(remember(address, size, false));
}

channel::QueueMemory* map_queue(std::uint32_t slot) {
    const channel::Part part = channel::queue_part(slot);
    const long address = map_from_channel(part);
    if (address >= 0) system_call(SYS_madvise, address, part.size, MADV_DONTFORK);
    return static_cast<channel::QueueMemory*>(remember(address, part.size, true));
}

void* map_part(channel::Part part) {
    return remember(map_from_channel(part), part.size, false);
}

void unmap(void* start, std::size_t size) {
    const auto is_it = [start](const OwnMapping& mapping) {
        return mapping.start == reinterpret_cast<std::uintptr_t>(start);
    };
    const auto found = std::find_if(own_mappings.begin(), own_mappings.end(), is_it);
    if (found != own_mappings.end()) found->start = 0;
    system_call(SYS_munmap, start, size);
}

AddressRange own_range_from(std::uintptr_t address) {
    const AddressRange library{reinterpret_cast<std::uintptr_t>(__ehdr_start),
                               (reinterpret_cast<std::uintptr_t>(_end) + arch::page_size() - 1) & -arch::page_size()};
    AddressRange lowest = library.end > address ? library : AddressRange();
    for (const OwnMapping& mapping : own_mappings) {
        const std::uintptr_t start = mapping.start;
        if (start > being_filled && start + mapping.size > address && (lowest.start == 0 || start < lowest.start))
            lowest = {start, start + mapping.size};
    }
    return lowest;
}

void expect_locking() {
    new_mappings_are_locked = true;
}

void forget_queues() {
    for (OwnMapping& mapping : own_mappings) {
        if (mapping.is_queue) mapping.start = 0;
    }
}

}  // namespace mpisample::agent

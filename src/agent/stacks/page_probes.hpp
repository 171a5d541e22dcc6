#pragma once

#include <sys/syscall.h>
#include <sys/uio.h>

#include <array>
#include <cstdint>
#include <utility>

#include "agent/process/process.hpp"
#include "agent/stacks/code_map.hpp"
#include "arch/cpu.hpp"
#include "arch/system_call.hpp"

namespace mpisample::agent {

/// Caches which pages are readable, for the length of one sample. Each thread has its own. Valid when zero-filled.
class PageProbes {
public:
    static constexpr std::uint64_t page_size = arch::smallest_page_size;

    /// Clears the cache. A sample mostly needs the same pages as the one before, so those are checked again right away,
    /// with a single system call that copies one byte of each.
    void begin_sample() {
        states_.fill(0);
        const std::size_t count = std::exchange(used_count_, 0);
        const iovec target{bytes_.data(), count};
        if (count == 0 || system_call(SYS_process_vm_writev, this_process.pid, used_.data(), count, &target, 1, 0) !=
                              static_cast<long>(count))
            return;
        for (std::size_t i = 0; i < count; ++i) {
            const std::uint64_t page = reinterpret_cast<std::uintptr_t>(used_[i].iov_base) / page_size;
            state_of(page) = page * page_size | probed;
        }
    }

    [[gnu::always_inline]] bool can_read(std::uint64_t page) {
        return state_of(page) == (page * page_size | in_use) || begin_to_use(page);
    }

private:
    static constexpr std::uint64_t probed = 1, in_use = 2;
    static constexpr std::size_t most_at_once = 96;

    std::uint64_t& state_of(std::uint64_t page) { return states_[page % states_.size()]; }

    bool begin_to_use(std::uint64_t page) {
        const std::uint64_t start = page * page_size;
        if (state_of(page) != (start | probed) && !is_readable(start)) return false;
        state_of(page) = start | in_use;
        if (used_count_ < most_at_once) used_[used_count_++] = {reinterpret_cast<void*>(start), 1};
        return true;
    }

    std::array<std::uint64_t, 256> states_;  ///< A page's address, with `probed` or `in_use` in its low bits.
    std::size_t used_count_;
    std::array<iovec, most_at_once> used_;
    std::array<char, most_at_once> bytes_;
};

}  // namespace mpisample::agent

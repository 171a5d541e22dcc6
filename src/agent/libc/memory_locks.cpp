// Interposes mlockall, so that the agent's memory is not locked and does not count against `ulimit -l`.

#include <fcntl.h>
#include <linux/mman.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "agent/process/limits.hpp"
#include "agent/process/next.hpp"
#include "agent/process/own_descriptors.hpp"
#include "agent/process/own_memory.hpp"
#include "arch/system_call.hpp"

namespace mpisample::agent {
namespace {

template <typename Visit>
void for_each_mapping(Visit visit) {
    const long fd = system_call(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    std::array<char, 4096> text;
    std::array<std::uintptr_t, 2> bounds{};
    std::size_t field = 0;
    for (long size = 0; (size = system_call(SYS_read, fd, text.data(), text.size())) > 0;) {
        for (const char letter : std::string_view(text.data(), static_cast<std::size_t>(size))) {
            if (letter == '\n') {
                // The vsyscall page lies among the kernel's addresses, and is no mapping of the process.
                if (static_cast<std::intptr_t>(bounds[0]) >= 0) visit(AddressRange{bounds[0], bounds[1]});
                bounds = {};
                field = 0;
            } else if (letter == '-' || letter == ' ') {
                ++field;
            } else if (field < bounds.size()) {
                bounds[field] =
                    bounds[field] * 16 + static_cast<unsigned>(letter <= '9' ? letter - '0' : letter - 'a' + 10);
            }
        }
    }
    system_call(SYS_close, fd);
}

/// Visits the mapped ranges that are not the agent's. The kernel merges adjacent mappings, so one can be partly ours.
template <typename Visit>
void for_each_range_of_program(Visit visit) {
    for_each_mapping([&](AddressRange rest) {
        while (rest.start < rest.end) {
            const AddressRange own = own_range_from(rest.start);
            const std::uintptr_t end = own.end == 0 ? rest.end : std::clamp(own.start, rest.start, rest.end);
            if (end > rest.start) visit(AddressRange{rest.start, end});
            rest.start = own.end == 0 ? rest.end : own.end;
        }
    });
}

/// mlockall fails if all mappings together, including the agent's, exceed the limit. This locks the program's mappings
/// one by one instead. Returns false if they alone exceed the limit.
bool lock_piece_by_piece(int flags) {
    std::uint64_t total = 0;
    for_each_range_of_program([&](AddressRange range) { total += range.end - range.start; });
    if (total == 0 || total > soft_limit(RLIMIT_MEMLOCK)) return false;
    system_call(SYS_munlockall);
    if ((flags & MCL_FUTURE) != 0) system_call(SYS_mlockall, flags & ~MCL_CURRENT);
    for_each_range_of_program([&](AddressRange range) {
        system_call((flags & MCL_ONFAULT) != 0 ? SYS_mlock2 : SYS_mlock, range.start, range.end - range.start,
                    MLOCK_ONFAULT);
    });
    return true;
}

}  // namespace

MPISAMPLE_INTERPOSE int mlockall(int flags) noexcept {
    long result = arch::raw_system_call(SYS_mlockall, flags);
    if (result == -ENOMEM) {
        run_with_own_descriptors([&] { result = lock_piece_by_piece(flags) ? 0 : result; });
    }
    if (result != 0) {
        errno = static_cast<int>(-result);
        return -1;
    }
    if ((flags & MCL_FUTURE) != 0) expect_locking();
    for (AddressRange own = own_range_from(0); own.end != 0; own = own_range_from(own.end))
        system_call(SYS_munlock, own.start, own.end - own.start);
    return 0;
}

}  // namespace mpisample::agent

#pragma once

#include <sys/resource.h>
#include <sys/syscall.h>

#include <cstdint>

#include "arch/system_call.hpp"

namespace mpisample::agent {

/// base::soft_limit() without libc, whose functions may be traced or intercepted.
inline std::uint64_t soft_limit(int resource) {
    rlimit limit{};
    system_call(SYS_prlimit64, 0, resource, nullptr, &limit);
    return limit.rlim_cur;
}

}  // namespace mpisample::agent

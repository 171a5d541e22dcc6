#pragma once

#include <sys/resource.h>

#include <cstdint>

namespace mpisample::base {

/// What `ulimit` shows for one of the RLIMIT_ resources.
inline std::uint64_t soft_limit(int resource) {
    rlimit limit{};
    getrlimit(resource, &limit);
    return limit.rlim_cur;
}

}  // namespace mpisample::base

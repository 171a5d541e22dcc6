// On a crowded node a waiting rank gives up its CPU at once, again and again. It then has almost no samples, and the
// latest is from before the wait. So the time in sched_yield is measured, and charged to the stack that called it.

#include <sched.h>

#include "agent/libc/next.hpp"
#include "agent/sampling/sampled_thread.hpp"
#include "base/clock.hpp"

namespace mpisample::agent {

MPISAMPLE_INTERPOSE int sched_yield() noexcept {
    SampledThread* thread = current_thread;
    if (thread == nullptr || !thread->is_sampling()) return next().sched_yield();
    const std::int64_t start_ns = base::monotonic_ns();
    const int result = next().sched_yield();
    thread->count_yield(base::monotonic_ns() - start_ns);
    return result;
}

}  // namespace mpisample::agent

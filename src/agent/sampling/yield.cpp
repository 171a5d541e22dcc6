// Interposes sched_yield. On an oversubscribed node a waiting rank yields again and again, and uses almost no CPU time.
// So it gets almost no samples, and its latest stack is from before the wait. The time in sched_yield is therefore
// measured, and charged to the stack that called it.

#include <sched.h>

#include "agent/process/next.hpp"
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

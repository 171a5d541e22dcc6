#include "record/sampling/thread_event.hpp"

#include <utility>

#include "record/sampling/rate.hpp"

namespace mpisample::record {

void ThreadEvent::raise_stride(Task& task, std::uint32_t stride) {
    if (stride <= stride_) return;
    stride_ = stride;
    event_->set_rate(plan_->rate_at(stride));
    if (task.ledger) task.ledger->cpu.restart_event();
}

void ThreadEvent::review(Task& task, std::int64_t now_ns, SampleLog& log) {
    if (plan_->event.is_software()) return;
    const perf::Total total = perf::read_total(event_->get());
    const perf_event_attr& attributes = plan_->event.attributes;
    const std::uint64_t lost = total.missed(throttled_ns_) / (attributes.freq != 0 ? 1 : attributes.sample_period);
    if (lost > lost_) {
        log.add(task, now_ns, format::SampleKind::lost, lost - std::exchange(lost_, lost));
        log.note("the kernel stopped the counter at times. What it missed is estimated, and counted as [lost].");
    }

    constexpr std::uint64_t fewest_samples = 8;
    if (attributes.freq != 0 || samples_ < fewest_samples) return;
    const std::uint64_t ran_ns = total.running_ns - std::exchange(reviewed_at_running_ns_, total.running_ns);
    const auto interval_ns = static_cast<std::int64_t>(ran_ns / std::exchange(samples_, 0));
    const std::uint32_t factor = stride_for(interval_ns, shortest_interval_ns(0));
    if (factor == 1) return;
    raise_stride(task, stride_ * factor);
    log.warn(
        "sampling less often than asked, since the interrupts would slow the program down. Each sample weighs "
        "more. Raise -c.");
}

}  // namespace mpisample::record

#pragma once

#include "record/plan.hpp"
#include "record/storage/sample_log.hpp"

namespace mpisample::record {

/// Controls the rate of one thread's perf event, in either engine. For a hardware counter it also tracks missed events.
class ThreadEvent {
public:
    /// `event` was opened at this stride, and outlives this.
    ThreadEvent(const Plan& plan, perf::OpenEvent& event, std::uint32_t stride)
        : plan_(&plan), event_(&event), stride_(stride) {}

    std::uint32_t stride() const { return stride_; }

    /// Call it after the samples so far have been read, since they have the old weight. The stride never falls.
    void raise_stride(Task& task, std::uint32_t stride);

    void note_sample() { ++samples_; }

    /// The kernel has throttled the event for this long.
    void note_throttled(std::int64_t duration_ns) { throttled_ns_ += static_cast<std::uint64_t>(duration_ns); }

    /// For a hardware counter: writes the events that it has missed as lost, and lengthens its period if it overflows
    /// too often. Call it now and then.
    void review(Task& task, std::int64_t now_ns, SampleLog& log);

private:
    const Plan* plan_;
    perf::OpenEvent* event_;
    std::uint32_t stride_;
    std::uint64_t samples_ = 0;  ///< Since the last review.
    std::uint64_t reviewed_at_running_ns_ = 0, throttled_ns_ = 0, lost_ = 0;
};

}  // namespace mpisample::record

#pragma once

#include <algorithm>
#include <cstdint>

namespace mpisample::agent {

/// Decides when a thread may change from a signal at each sample to copies of its stack, which are cheaper but of a
/// fixed size. A stack that outgrows them is noticed only at the next reading, and the samples until then are
/// truncated. So a thread first has to show shallow stacks for 250 ticks, and twice as many after each return.
class Probation {
public:
    Probation() = default;

    /// With a largest window of 0 no thread passes.
    Probation(std::uint32_t samples_per_tick, std::uint32_t largest_window, std::int64_t period_ns)
        : period_ns_(period_ns), length_(std::int64_t{250} * samples_per_tick), largest_window_(largest_window) {}

    /// Counts a sample whose stack took this many bytes. Gives the size for the copies once the thread has passed,
    /// and otherwise 0.
    std::uint32_t count(std::int64_t time_ns, std::uint64_t stack_bytes) {
        if (passed_ == 0) start_ns_ = time_ns;
        deepest_ = std::max(deepest_, stack_bytes);
        const bool fits = deepest_ < largest_window_ && deepest_ + headroom <= largest_window_;
        if (fits && ++passed_ < length_) return 0;
        // Only a thread that has a CPU nearly to itself gets a ring, which bounds the memory locked on a node.
        const bool is_busy = time_ns - start_ns_ < length_ * period_ns_ * 3 / 2;
        const std::uint64_t wanted =
            std::max<std::uint64_t>(window_, (deepest_ * 5 / 4 + headroom) & ~std::uint64_t{7});
        start_again();
        if (!fits || !is_busy) return 0;
        return window_ = static_cast<std::uint32_t>(std::min<std::uint64_t>(wanted, largest_window_));
    }

    void start_again() {
        passed_ = 0;
        deepest_ = 0;
    }

    /// The thread is back at signals.
    void lengthen() { length_ *= 2; }

    /// A copy was too short.
    void outgrow() {
        if (window_ == largest_window_) largest_window_ = 0;
        window_ *= 2;
    }

private:
    static constexpr std::uint32_t headroom = 2048;

    std::int64_t period_ns_ = 0, start_ns_ = 0;
    std::int64_t length_ = 0, passed_ = 0;
    std::uint64_t deepest_ = 0;
    std::uint32_t window_ = 4096, largest_window_ = 0;
};

}  // namespace mpisample::agent

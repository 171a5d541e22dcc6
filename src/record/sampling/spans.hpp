#pragma once

// Spans of one thread's time, and their conversion to samples.

#include <array>
#include <cstdint>
#include <functional>

#include "channel/context.hpp"
#include "format/records.hpp"

namespace mpisample::record {

/// Where a thread was.
struct Place {
    format::StackId stack = format::empty_stack;
    format::RegionId region = format::no_region;
    bool paused = false;
    channel::ThreadContext context{};  ///< It was read together with the stack, and is dropped with it.
    bool in_page_fault = false;

    Place without_stack() const { return {format::empty_stack, region, paused}; }

    /// Ignores the context, so that two sleeps of one loop are at the same place even in different turns.
    bool operator==(const Place& other) const {
        return stack == other.stack && region == other.region && paused == other.paused;
    }
};

/// An interval of a thread's time. Its place has an empty stack until one is attributed to it.
struct Span {
    std::int64_t end_ns = 0;
    std::int64_t length_ns = 0;
    Place place;

    /// Both remove at most `most_ns` from one end of the span, and return the removed part.
    Span take_first(std::int64_t most_ns);
    Span take_last(std::int64_t most_ns);

    Span at(const Place& seen) const { return {end_ns, length_ns, seen}; }
};

/// Turns spans into samples whose weights are whole periods. The rounding error is carried over to the next span of the
/// same kind, so the totals stay exact to half a period.
class SpanWriter {
public:
    using Sink =
        std::function<void(format::SampleKind kind, std::int64_t end_ns, std::uint64_t weight, const Place& place)>;

    SpanWriter(std::int64_t period_ns, Sink sink);

    void write(format::SampleKind kind, const Span& span);

    /// What the samples so far add up to.
    std::int64_t written_ns(format::SampleKind kind) const { return written_ns_[static_cast<std::size_t>(kind)]; }

private:
    std::int64_t period_ns_;
    Sink sink_;
    std::array<std::int64_t, format::sample_kind_count> given_ns_{}, written_ns_{};
};

}  // namespace mpisample::record

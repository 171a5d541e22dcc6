#include "record/sampling/spans.hpp"

#include <algorithm>
#include <utility>

namespace mpisample::record {

Span Span::take_first(std::int64_t most_ns) {
    const std::int64_t taken_ns = std::clamp<std::int64_t>(most_ns, 0, length_ns);
    length_ns -= taken_ns;
    return {end_ns - length_ns, taken_ns, place};
}

Span Span::take_last(std::int64_t most_ns) {
    const std::int64_t taken_ns = std::clamp<std::int64_t>(most_ns, 0, length_ns);
    length_ns -= taken_ns;
    return {std::exchange(end_ns, end_ns - taken_ns), taken_ns, place};
}

SpanWriter::SpanWriter(std::int64_t period_ns, Sink sink) : period_ns_(period_ns), sink_(std::move(sink)) {}

void SpanWriter::write(format::SampleKind kind, const Span& span) {
    const auto index = static_cast<std::size_t>(kind);
    given_ns_[index] += span.length_ns;
    const std::int64_t periods = (given_ns_[index] - written_ns_[index] + period_ns_ / 2) / period_ns_;
    if (periods <= 0) return;
    written_ns_[index] += periods * period_ns_;
    sink_(kind, span.end_ns, static_cast<std::uint64_t>(periods), span.place);
}

}  // namespace mpisample::record

#include "record/sampling/ledger.hpp"

#include <algorithm>
#include <utility>

#include "base/clock.hpp"

namespace mpisample::record {
namespace {

/// How far the accounts may run ahead of the wall clock. A running thread's CPU clock lags by up to a tick, which first
/// shows as a false gap and later as extra run time. The lead lets that be subtracted from the following gaps.
constexpr std::int64_t longest_lead_ns = 10 * base::ns_per_ms;

/// The time between two readings is in a region only if both are, and is paused if either is.
Place between(const Place& before, const Place& after) {
    return {format::empty_stack, before.region == after.region ? after.region : format::no_region,
            before.paused || after.paused};
}

}  // namespace

Ledger::Ledger(std::int64_t period_ns, std::int64_t start_ns, std::int64_t waiting_ns, SpanWriter::Sink sink)
    : out_(period_ns, std::move(sink)),
      last_{start_ns, 0, 0, {}},
      covered_ns_(start_ns),
      cpu(out_),
      off_cpu(out_, waiting_ns) {}

void Ledger::count_sleeps(std::optional<std::uint64_t> sleeps) {
    if (!sleeps) return;
    const std::uint64_t further = *sleeps - std::min(*sleeps, *last_.sleeps);
    off_cpu.share_out_sleeps(further);
    cpu.note_sleeps(covered_ns_, further);
    last_.sleeps = std::max(sleeps, last_.sleeps);
}

void Ledger::read(const Reading& reading) {
    if (reading.time_ns < last_.time_ns) return;
    const std::int64_t run_ns = std::max<std::int64_t>(0, reading.cpu_ns - last_.cpu_ns);
    const std::int64_t gap_ns = std::max<std::int64_t>(0, reading.time_ns - covered_ns_ - run_ns);
    covered_ns_ = std::min(covered_ns_ + run_ns + gap_ns, reading.time_ns + longest_lead_ns);

    Span whole{reading.time_ns, run_ns + gap_ns, between(last_.place, reading.place)};
    cpu.add_run(reading.asleep ? whole.take_first(run_ns) : whole.take_last(run_ns));
    const Span yield = whole.take_last(reading.yielded_ns).at(reading.place);
    if (whole.length_ns > 0 || last_.asleep || reading.asleep) {
        off_cpu.add_gap({whole, last_.place, last_.asleep, reading.asleep ? std::optional(reading.place) : std::nullopt,
                         std::nullopt});
    }
    count_sleeps(reading.sleeps);
    if (yield.length_ns > 0) off_cpu.add_gap({yield, reading.place, false, std::nullopt, 0});

    const bool keeps_stack =
        reading.place.stack == format::empty_stack && !reading.asleep && reading.place == last_.place.without_stack();
    last_ = {reading.time_ns, last_.cpu_ns + run_ns, last_.sleeps, keeps_stack ? last_.place : reading.place,
             reading.asleep};
}

}  // namespace mpisample::record

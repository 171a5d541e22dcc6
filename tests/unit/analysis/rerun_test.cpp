#include "analysis/replay/rerun.hpp"

#include <catch2/catch.hpp>

namespace rerun_test {

using namespace mpisample::analysis;

TEST_CASE("the work in a gap does not depend on how long its calls took") {
    // One kept turn of 1,000 ns of work and a call of 1 ns, and then 9,000 ns of such work in a gap.
    const std::int64_t in_calls_ns = GENERATE(9, 900);
    Replay replay;
    replay.chosen = {0, INT64_MAX};
    replay.lanes = {{.first = 0, .end = 3, .stands_for_rank = true}};
    replay.segments = {{.first = 0, .end = 2, .typical_ns = 1001, .typical_call_ns = 1}, {.first = 2, .end = 3}};
    replay.turns = {
        {},
        {.start_ns = 1000,
         .end_ns = 1001,
         .weight = static_cast<float>(1 + in_calls_ns),
         .flags = Turn::ordinary | Turn::typical},
        {.start_ns = 10'001 + in_calls_ns, .end_ns = 10'001 + in_calls_ns, .segment = 1, .flags = Turn::gap}};
    replay.portions = {{2, 0, static_cast<float>(9000 + in_calls_ns), static_cast<float>(in_calls_ns)}};

    CHECK(work_saved_ns(replay, {{{}, {.stretch_ns = 500}, {}}}) == Approx(5000));
}

}  // namespace rerun_test

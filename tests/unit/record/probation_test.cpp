#include <catch2/catch.hpp>

#include "mpisample/agent/probation.hpp"

using mpisample::agent::Probation;

namespace {

constexpr std::int64_t probation_period = 1'000'000;
constexpr std::uint32_t largest = 32768;

struct Verdict {
    int samples;
    std::uint32_t window;  ///< 0 if the thread never passed.
};

Verdict serve(Probation& probation, std::uint64_t stack_bytes, std::int64_t between_samples = probation_period) {
    for (int samples = 1; samples < 100'000; ++samples) {
        if (const auto window = probation.count(samples * between_samples, stack_bytes)) return {samples, window};
    }
    return {0, 0};
}

}  // namespace

TEST_CASE("a busy thread passes after 250 ticks, with room to spare") {
    Probation probation(4, largest, probation_period);
    const std::uint64_t bytes = GENERATE(100, 5000, 12'000);
    const Verdict verdict = serve(probation, bytes);
    CHECK(verdict.samples == 1000);
    CHECK((bytes + 2048 < verdict.window && verdict.window <= largest && verdict.window % 8 == 0));
}

TEST_CASE("deep stacks, idle threads and the default never pass") {
    Probation probation(4, largest, probation_period), unset;
    CHECK(serve(probation, largest).window == 0);
    CHECK(serve(probation, UINT64_MAX).window == 0);
    CHECK(serve(probation, 100, 2 * probation_period).window == 0);
    CHECK(serve(unset, 100).window == 0);
}

TEST_CASE("each return to signals doubles the wait, and outgrowing the largest copy is final") {
    Probation probation(4, largest, probation_period);
    const Verdict first = serve(probation, 100);
    probation.outgrow();
    probation.lengthen();
    const Verdict second = serve(probation, 100);
    CHECK(second.samples == 2 * first.samples);
    CHECK(second.window == 2 * first.window);
    probation.outgrow();
    probation.outgrow();
    CHECK(serve(probation, 100).window == largest);
    probation.outgrow();
    CHECK(serve(probation, 100).window == 0);
}

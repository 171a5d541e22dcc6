#include "record/storage/push_schedule.hpp"

#include <algorithm>
#include <catch2/catch.hpp>
#include <random>
#include <vector>

namespace push_schedule_test {

using namespace mpisample;
using record::PushSchedule;

constexpr std::int64_t second = base::ns_per_second;
constexpr std::int64_t ms = base::ns_per_ms;

/// The times of one rank's pushes in a minute, with flushes as the recorder makes them.
std::vector<std::int64_t> pushes_of(std::uint32_t rank, std::uint32_t stated_ranks, std::int64_t answer_ns = ms) {
    PushSchedule schedule(rank, stated_ranks, 0);
    std::mt19937 random(rank);
    std::vector<std::int64_t> times;
    for (std::int64_t now = 0; now < 60 * second; now += std::uniform_int_distribution(525 * ms, 875 * ms)(random)) {
        if (!schedule.is_due(now, 1000)) continue;
        times.push_back(now);
        schedule.note_push(now, now + answer_ns);
        now += answer_ns;
    }
    return times;
}

TEST_CASE("all ranks together push no more in any second than the server is to bear") {
    const auto [ranks, stated_ranks] =
        GENERATE(table<std::uint32_t, std::uint32_t>({{500, 500}, {10000, 10000}, {10000, 0}}));
    std::vector<int> by_second(60);
    for (std::uint32_t rank = 0; rank < ranks; ++rank)
        for (const std::int64_t time : pushes_of(rank, stated_ranks)) ++by_second[time / second];
    // A push waits for the rank's next flush, which moves some into the next second.
    CHECK(std::ranges::max(by_second) <= 1.15 * PushSchedule::most_pushes_per_second);
    CHECK(by_second.back() >= 0.5 * PushSchedule::most_pushes_per_second);
}

TEST_CASE("every rank of a large job gets its turns, and a small job pushes each flush") {
    for (std::uint32_t rank = 0; rank < 10000; rank += 97) {
        std::int64_t last = 0;
        const auto times = pushes_of(rank, 10000);
        CHECK(times.size() >= 2);
        for (const std::int64_t time : times) CHECK(time - std::exchange(last, time) < 21 * second);
    }
    CHECK(pushes_of(3, 128).size() > 80);
}

TEST_CASE("a slow server is asked less often, and a busy rank is not held up") {
    CHECK(pushes_of(0, 2, 2 * second).size() <= 6);
    CHECK_FALSE(PushSchedule(0, 2, 0).is_due(second, 1 << 20));
}

}  // namespace push_schedule_test

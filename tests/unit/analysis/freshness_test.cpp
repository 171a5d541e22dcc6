#include "analysis/hang/freshness.hpp"

#include <catch2/catch.hpp>

namespace freshness_test {

using namespace mpisample;

constexpr std::int64_t second = 1'000'000'000;

model::Profile files_that_reach(std::initializer_list<std::int64_t> seconds, std::int64_t delay_s) {
    model::Profile profile;
    for (const std::int64_t end : seconds) {
        model::Rank& rank = profile.ranks.emplace_back();
        rank.end_ns = end * second;
        rank.delivery_delay_ns = delay_s * second;
    }
    return profile;
}

TEST_CASE("ranks are judged at the moment that all files have reached") {
    model::Profile profile = files_that_reach({100, 81, 95}, 60);
    CHECK(analysis::find_freshness(profile).as_of_ns == 81 * second);
    CHECK(analysis::find_freshness(profile).is_overdue == std::vector{false, false, false});

    profile.ranks[1].ending.emplace();
    CHECK(analysis::find_freshness(profile).as_of_ns == 95 * second);
    profile.selection.to_ns = 90 * second;
    CHECK_FALSE(analysis::find_freshness(profile).as_of_ns);
}

TEST_CASE("a file that lags by more than the delay holds back no other") {
    const analysis::Freshness freshness = analysis::find_freshness(files_that_reach({100, 30, 95}, 60));
    CHECK(freshness.as_of_ns == 95 * second);
    CHECK(freshness.is_overdue == std::vector{false, true, false});
}

TEST_CASE("without a delay, each file is taken as far as it goes") {
    const analysis::Freshness freshness = analysis::find_freshness(files_that_reach({100, 30}, 0));
    CHECK_FALSE(freshness.as_of_ns);
    CHECK(freshness.is_overdue == std::vector{false, false});
}

}  // namespace freshness_test

#include <fcntl.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <cstdlib>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "record/perf/event.hpp"

using namespace mpisample::record::perf;

// libpfm4 reads this when it starts, and then encodes the events of processors that are not here.
static const int encodes_all = setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);

TEST_CASE("Intel's and AMD's events get the codes of their manuals") {
    REQUIRE(encodes_all == 0);
    const auto [name, code] = GENERATE(table<const char*, std::uint64_t>({
        {"skx::FP_ARITH:SCALAR_DOUBLE", 0x01c7},
        {"icx::BR_MISP_RETIRED:ALL_BRANCHES", 0x00c5},
        {"amd64_fam17h_zen2::RETIRED_INSTRUCTIONS", 0x00c0},
        {"amd64_fam19h_zen3::RETIRED_SSE_AVX_FLOPS:MULT_FLOPS", 0x0203},
    }));
    const Event event = encode_event(name);
    CHECK(event.attributes.type == PERF_TYPE_RAW);
    CHECK((event.attributes.config & 0xffff) == code);
    CHECK_FALSE(event.is_time());
}

TEST_CASE("generic events are encoded for the kernel") {
    CHECK(encode_event("cycles").attributes.type == PERF_TYPE_HARDWARE);
    CHECK(encode_event("cpu-clock").is_time());
    CHECK(encode_event("TASK-CLOCK").attributes.config == encode_event("task-clock").attributes.config);
}

TEST_CASE("a mistyped event gets a suggestion, and nonsense gets none") {
    CHECK_THROWS_WITH(encode_event("cache-mises"), Catch::Contains("Did you mean 'cache-misses'"));
    CHECK_THROWS_WITH(encode_event("qqqqqqqqqqqq"), !Catch::Contains("Did you mean"));
    CHECK_THROWS_AS(encode_event("cycles,instructions"), mpisample::base::UsageError);
}

TEST_CASE("an event of time stops at once, and is closed no sooner than its longest period later") {
    using mpisample::base::monotonic_ns;
    constexpr std::int64_t period_ns = 30'000'000;
    perf_event_attr attributes = encode_event("task-clock").attributes;
    attributes.sample_period = period_ns / 10;
    OpenEvent event = open_signalling_event(attributes, gettid(), SIGURG);
    REQUIRE(event);
    event.set_rate(period_ns);
    const int descriptor = event.get();
    const std::int64_t stopped_at_ns = monotonic_ns();
    event = {};

    const std::uint64_t count = read_total(descriptor).count;
    CHECK((fcntl(descriptor, F_GETFL) & O_ASYNC) == 0);
    CHECK(count != 0);
    CHECK(read_total(descriptor).count == count);
    close_stopped_events();
    CHECK(monotonic_ns() - stopped_at_ns >= period_ns);
    CHECK(fcntl(descriptor, F_GETFL) == -1);
}

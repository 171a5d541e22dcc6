#include <catch2/catch.hpp>
#include <cstdlib>

#include "base/error.hpp"
#include "record/perf/event.hpp"

using namespace mpisample::perf;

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

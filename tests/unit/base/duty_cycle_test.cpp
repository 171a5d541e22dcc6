#include <catch2/catch.hpp>
#include <vector>

#include "base/duty_cycle.hpp"

using mpisample::base::DutyCycle;
using Choice = DutyCycle::Choice;

namespace {

constexpr std::uint64_t ms = 1'000'000, second = 1000 * ms;

/// A thread whose ticks are nanoseconds. It starts at the beginning of a slot, however long the slots are.
struct Thread {
    Choice turn(std::uint64_t length) {
        now += length;
        return cycle.choose(now, length, [this] { return now; });
    }

    std::uint64_t kept_in(std::uint64_t time, std::uint64_t length) {
        std::uint64_t kept = 0;
        for (const std::uint64_t end = now + time; now < end;) kept += turn(length) != Choice::skip ? 1 : 0;
        return kept;
    }

    DutyCycle cycle{0, ms};
    std::uint64_t now = std::uint64_t{1} << 50;
};

}  // namespace

TEST_CASE("a job with few calls is kept whole") {
    CHECK(Thread().kept_in(3600 * second, second) == 3600);
}

TEST_CASE("an hour keeps few calls, whatever their length") {
    const std::uint64_t length = GENERATE(ms / 4, 2 * ms, 30 * ms);
    CHECK(Thread().kept_in(3600 * second, length) < 140'000);
}

TEST_CASE("a long turn between windows is kept with the turns after it") {
    Thread thread;
    thread.kept_in(20 * ms, ms / 100);
    REQUIRE(thread.turn(ms / 100) == Choice::skip);
    CHECK(thread.turn(2 * ms) == Choice::event);
    CHECK(thread.kept_in(ms, ms / 100) == 31);
}

TEST_CASE("the first operation on a quiet channel is kept") {
    Thread thread;
    const std::uint64_t last_use = thread.now;
    thread.kept_in(40 * ms, ms / 100);
    thread.cycle.note_number(7, thread.now - ms);
    CHECK(thread.turn(ms / 100) == Choice::skip);
    thread.cycle.note_number(7, last_use);
    CHECK(thread.turn(ms / 100) == Choice::event);
    CHECK(thread.turn(ms / 100) == Choice::skip);
}

TEST_CASE("a milestone opens one window in a slot") {
    Thread thread;
    thread.kept_in(20 * ms, ms / 100);
    thread.cycle.note_number(321);
    CHECK(thread.turn(ms / 100) == Choice::skip);
    thread.cycle.note_number(320);
    CHECK(thread.kept_in(20 * ms, ms / 100) == 1024);
    thread.cycle.note_number(384);
    CHECK(thread.turn(ms / 100) == Choice::skip);
}

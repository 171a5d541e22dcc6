#include <array>
#include <catch2/catch.hpp>
#include <random>
#include <vector>

#include "record/sampling/ledger.hpp"

using namespace mpisample;
using namespace mpisample::record;
using channel::Cause;
using format::SampleKind;

namespace {

constexpr std::int64_t ms = 1'000'000, tick = 4 * ms, look = 10 * ms;

struct Books {
    struct Entry {
        SampleKind kind;
        std::int64_t end_ns, weight;
        format::StackId stack;
    };

    explicit Books(std::int64_t period = ms)
        : period_ns(period),
          ledger(period, 0, 0, [this](SampleKind kind, std::int64_t end_ns, auto weight, Place place) {
              entries.push_back({kind, end_ns, static_cast<std::int64_t>(weight), place.stack});
          }) {}

    void sample(Cause cause, std::int64_t time_ns, std::int64_t cpu_ns, format::StackId stack,
                std::int64_t system_ns = 0, std::uint64_t sleeps = 0) {
        ledger.read({time_ns, cpu_ns, sleeps, {stack}});
        ledger.cpu.account({cause, time_ns, {stack}, has_event ? period_ns : 0, tick_ns, system_ns}, missed);
    }

    void find_asleep(std::int64_t time_ns, std::int64_t cpu_ns, format::StackId stack, std::uint64_t sleeps,
                     std::int64_t waiting_ns = 0) {
        ledger.read({time_ns, cpu_ns, sleeps, {stack}, true});
        ledger.cpu.note_sleeping_place(time_ns, {stack});
        ledger.off_cpu.settle(waiting_ns, look);
    }

    void close(std::int64_t waiting_ns = 0) {
        ledger.off_cpu.settle(waiting_ns, look);
        ledger.off_cpu.close();
        ledger.cpu.close(SampleKind::system);
    }

    std::int64_t count(SampleKind kind, format::StackId stack) const {
        std::int64_t sum = 0;
        for (const Entry& entry : entries) sum += entry.kind == kind && entry.stack == stack ? entry.weight : 0;
        return sum;
    }

    std::int64_t ns_within(std::int64_t from_ns, std::int64_t to_ns) const {
        std::int64_t sum = 0;
        for (const Entry& entry : entries) {
            const std::int64_t begin_ns = entry.end_ns - entry.weight * period_ns;
            sum += std::max<std::int64_t>(0, std::min(entry.end_ns, to_ns) - std::max(begin_ns, from_ns));
        }
        return sum;
    }

    std::int64_t period_ns;
    std::int64_t tick_ns = tick;
    bool has_event = true;
    Missed missed = Missed::system_for_timer;
    std::vector<Entry> entries;
    Ledger ledger;
};

}  // namespace

TEST_CASE("system time is divided between callers as they caused it, and every window adds up") {
    // Two functions take turns every 50 ms. One is in the kernel for 60% of its time, the other for 10%.
    // Now and then the thread is preempted.
    constexpr std::array<double, 2> kernel_share{0.6, 0.1};
    constexpr std::int64_t step = 10'000, end = 40'000 * ms;
    std::mt19937 random(1);
    Books books(1'001'001);
    books.tick_ns = GENERATE(1, 4, 10) * ms;
    CAPTURE(books.tick_ns);
    std::int64_t off_ns = 0;
    for (std::int64_t cpu = step; cpu <= end; cpu += step) {
        if (random() % 2000 == 0) off_ns += static_cast<std::int64_t>(random() % 60) * ms;
        const bool overflows = cpu % books.period_ns < step, ticks = cpu % books.tick_ns == 0;
        const auto function = static_cast<format::StackId>(cpu / (50 * ms) % 2);
        const bool in_kernel = (overflows || ticks) && std::bernoulli_distribution(kernel_share[function])(random);
        if (in_kernel && ticks) books.sample(Cause::kernel_tick, cpu + off_ns, cpu, function + 1, books.tick_ns);
        if (!in_kernel && overflows) books.sample(Cause::event, cpu + off_ns, cpu, function + 1);
    }
    books.close();
    for (const format::StackId function : {0U, 1U}) {
        const auto system_ns = static_cast<double>(books.count(SampleKind::system, function + 1) * books.period_ns);
        CHECK(system_ns / (end / 2.0) == Approx(kernel_share[function]).margin(0.04));
    }
    CHECK(books.count(SampleKind::blocked, 0) == 0);
    CHECK(books.ns_within(-ms, INT64_MAX) == Approx(books.ledger.last().time_ns).margin(6 * ms).epsilon(0));
    std::int64_t worst_ns = 0;
    for (std::int64_t from = 0; from + 200 * ms < end + off_ns; from += 100 * ms)
        worst_ns = std::max(worst_ns, std::abs(books.ns_within(from, from + 100 * ms) - 100 * ms));
    CHECK(worst_ns <= std::max(15 * ms, books.tick_ns * 5 / 2));
}

TEST_CASE("a long system call is charged to its caller, and a long silence in user code to nobody") {
    Books books;
    books.has_event = GENERATE(false, true);
    books.sample(Cause::kernel_tick, 500 * ms, 500 * ms, 1, 500 * ms);
    books.sample(Cause::kernel_tick, 800 * ms, 800 * ms, 2, tick);
    CHECK(books.count(SampleKind::system, 1) == 500);
    CHECK(books.count(SampleKind::lost, 0) == 296);
    CHECK(books.count(SampleKind::system, 2) == 4);
}

TEST_CASE("a tick after a long sleep does not date its stack back") {
    Books books;
    books.sample(Cause::event, ms, ms, 1);
    books.sample(Cause::event, 5 * ms, 5 * ms, 1);
    books.find_asleep(1000 * ms, 7 * ms, 2, 1);
    books.sample(Cause::kernel_tick, 1001 * ms, 8 * ms, 3, tick, 1);
    books.close();
    CHECK(books.count(SampleKind::system, 3) == 6);
    for (const Books::Entry& entry : books.entries) CHECK((entry.stack != 3 || entry.end_ns >= 1000 * ms));
}

TEST_CASE("system time that no tick sees goes to naps, as far as they can have cost it") {
    // For a second the thread uses a tenth of the CPU, and only every 20th overflow is in user code.
    const auto [naps_per_look, least, most] = GENERATE(table<int, int, int>({{40, 90, 100}, {2, 5, 10}}));
    Books books;
    for (std::int64_t round = 1; round <= 100; ++round) {
        const auto sleeps = static_cast<std::uint64_t>(round * naps_per_look);
        books.find_asleep(round * look, round * ms, 2, sleeps);
        if (round % 20 == 0) books.sample(Cause::event, round * look + 1, round * ms, 1, 0, sleeps);
    }
    books.close();
    CHECK(books.count(SampleKind::system, 2) >= least);
    CHECK(books.count(SampleKind::system, 2) <= most);
    CHECK(books.count(SampleKind::system, 1) == 0);
}

TEST_CASE("a rare overflow in the kernel goes to the yields around it, if together they can have cost that much") {
    constexpr std::int64_t interval = 7 * ms;
    const auto [cost_ns, overflows] = GENERATE(table<std::int64_t, int>({{100'000, 10}, {10'000, 1}}));
    Books books(interval);
    books.tick_ns = interval;
    for (std::int64_t round = 1; round <= 1050; ++round) {
        books.ledger.cpu.note_switches(round * interval, {2}, cost_ns);
        if (round % 100 != 0) books.sample(Cause::event, round * interval, round * interval, 1);
    }
    books.close();
    CHECK(books.count(SampleKind::system, 2) == Approx(overflows).margin(1));
    CHECK(books.count(SampleKind::running, 1) == 1040);
}

TEST_CASE("timers on user time leave system time to the thread") {
    Books books;
    books.has_event = false;
    books.missed = Missed::system;
    books.sample(Cause::user_tick, 104 * ms, 104 * ms, 1, 100 * ms);
    CHECK(books.count(SampleKind::system, 0) == 100);
    CHECK(books.count(SampleKind::running, 1) == 4);
}

TEST_CASE("what a throttled event misses is lost, since no tick finds the thread in the kernel") {
    Books books;
    for (std::int64_t now = tick; now <= 4000 * ms; now += tick) books.sample(Cause::event, now, now, 1);
    books.close();
    CHECK(books.count(SampleKind::running, 1) == Approx(1000).margin(5));
    CHECK(books.count(SampleKind::lost, 0) > 2900);
}

TEST_CASE("overflows that fell into a slow sample are neither system time nor lost") {
    Books books;
    books.sample(Cause::event, ms, ms, 1);
    books.ledger.read({5 * ms, 5 * ms, 0, {1}});
    books.ledger.cpu.account({Cause::event, 5 * ms, {1}, ms, tick, 0, 0, 0, 4}, books.missed);
    books.close();
    CHECK(books.count(SampleKind::running, 1) == 5);
}

TEST_CASE("time that interrupts take out of a thread's clock is not sleep") {
    Books books;
    for (std::int64_t now = ms; now <= 1000 * ms; now += ms) books.sample(Cause::event, now, now * 9 / 10, 1);
    books.close();
    CHECK(books.count(SampleKind::running, 1) == Approx(900).margin(1));
    CHECK(books.count(SampleKind::preempted, 1) == Approx(100).margin(1));
    CHECK(books.ns_within(0, 1000 * ms) == Approx(1000 * ms).margin(2 * ms).epsilon(0));
}

TEST_CASE("a sleep that nobody saw does not go to the next") {
    Books books;
    books.sample(Cause::event, ms, ms, 1);
    books.find_asleep(121 * ms, ms, 2, 2);
    books.find_asleep(131 * ms, ms, 2, 2);
    books.sample(Cause::event, 137 * ms, 2 * ms, 1, 0, 2);
    books.close();
    CHECK(books.count(SampleKind::blocked, 0) == 120);
    CHECK(books.count(SampleKind::blocked, 2) == 15);
}

TEST_CASE("two sleeps in a row share the time between the looks that saw them") {
    Books books;
    for (std::int64_t round = 1; round <= 8; ++round)
        books.find_asleep(round * look, 0, round <= 4 ? 1 : 2, round <= 4 ? 1 : 2);
    books.close();
    CHECK(books.count(SampleKind::blocked, 1) == 45);
    CHECK(books.count(SampleKind::blocked, 2) == 35);
}

TEST_CASE("the only sleep since the last sample is known from its start, less the wait for a CPU") {
    Books books;
    books.sample(Cause::event, ms, ms, 1);
    books.find_asleep(121 * ms, ms, 2, 1, 20 * ms);
    books.close(20 * ms);
    CHECK(books.count(SampleKind::blocked, 2) == 100);
    CHECK(books.count(SampleKind::preempted, 1) == 20);
}

TEST_CASE("a sleep stays a sleep among the brief gaps that interrupts leave") {
    Books books;
    books.ledger.read({ms + 50'000, ms, std::nullopt, {1}});
    books.ledger.read({7 * ms, 2 * ms, 1, {1}});
    books.ledger.count_sleeps(1);
    books.close();
    CHECK(books.count(SampleKind::blocked, 0) == 5);
    CHECK(books.count(SampleKind::preempted, 1) == 0);
}

TEST_CASE("threads too brief for a tick each get their share together") {
    std::int64_t total = 0;
    for (std::int64_t thread = 0; thread < 400; ++thread) {
        Books books;
        books.has_event = false;
        books.ledger.cpu.begin_samples(tick);
        if (thread % 4 == 0) books.sample(Cause::user_tick, ms / 2, ms / 2, 1);
        books.sample(Cause::thread_end, ms, ms, 0);
        books.close();
        total += books.count(SampleKind::running, 1);
        CHECK(books.count(SampleKind::system, 0) == 0);
    }
    CHECK(total == 400);
}

TEST_CASE("a timer's sample stands for the time in which no tick found the thread on its CPU") {
    const std::int64_t ticks_in_user_code = GENERATE(1, 10);
    Books books;
    books.ledger.read({200 * ms, 40 * ms, 0, {1}});
    books.ledger.cpu.account({Cause::user_tick, 200 * ms, {1}, 0, tick, 0, 0, ticks_in_user_code * tick}, books.missed);
    CHECK(books.count(SampleKind::running, 1) == (ticks_in_user_code == 1 ? 40 : 4));
    CHECK(books.count(SampleKind::lost, 0) == (ticks_in_user_code == 1 ? 0 : 36));
}

TEST_CASE("what no tick saw of a thread's end is lost, and is not system time") {
    Books books;
    books.has_event = false;
    books.sample(Cause::user_tick, tick, tick, 1);
    books.sample(Cause::thread_end, 40 * ms, 14 * ms, 0);
    books.close();
    CHECK(books.count(SampleKind::lost, 0) == 10);
    CHECK(books.count(SampleKind::system, 0) == 0);
}

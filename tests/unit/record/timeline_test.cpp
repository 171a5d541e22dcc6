#include <catch2/catch.hpp>
#include <random>

#include "rig.hpp"

using namespace mpisample;
using test::ReadBack;
using test::Rig;
namespace shared = channel::shared;

namespace {

std::uint64_t calls_in_timeline(const ReadBack& trace) {
    std::uint64_t calls = 0;
    for (const model::TracedCall& call : trace.calls) calls += call.count;
    return calls;
}

/// Loops of random calls, with now and then a slow call, a long gap or a payload.
class RandomProgram {
public:
    RandomProgram(Rig& rig, unsigned seed) : rig_(rig), random_(seed), rarity_(20 << seed % 8) {}

    void run(int depth) {
        const unsigned functions = 1 + random_() % 4;
        for (unsigned calls = random_() % (depth == 0 ? 300 : one_in(10) ? 30 : 3); calls > 0; --calls) {
            if (one_in(rarity_)) rig_.now += 20'000;
            const auto call = rig_.enter('a' + random_() % functions);
            if (depth < 3) run(depth + 1);
            if (one_in(rarity_)) rig_.tree.attach(call, &payloads.emplace_back(random_()), 1);
            if (one_in(rarity_)) {
                const std::uint64_t padded = payloads.emplace_back(random_());
                rig_.tree.leave(call, &padded, 1, rig_.now += 10);
            }
            rig_.leave(call);
            if (one_in(50)) rig_.drain();
        }
    }

    std::vector<std::uint8_t> payloads;

private:
    bool one_in(unsigned chances) { return random_() % chances == 0; }

    Rig& rig_;
    std::mt19937 random_;
    unsigned rarity_;
};

/// Whether each entry lies in one of the path that called it, and after its earlier siblings.
bool is_nested(const ReadBack& trace) {
    std::vector<model::TracedCall> open;
    for (const model::TracedCall& call : trace.calls) {
        if (call.depth > open.size() || call.busy_ns > call.end_ns - call.start_ns) return false;
        if (call.depth < open.size() && call.start_ns < open[call.depth].end_ns) return false;
        open.resize(call.depth);
        if (trace.path(call.function).caller != (open.empty() ? 0 : open.back().function)) return false;
        if (!open.empty() && (call.start_ns < open.back().start_ns || call.end_ns > open.back().end_ns)) return false;
        open.push_back(call);
    }
    return true;
}

}  // namespace

TEST_CASE("a short sequence keeps its order") {
    Rig rig;
    rig.run("m(abac(dd)a)");
    CHECK(rig.read_back().outline() == "m .a .b .a .c ..d ..d .a");
}

TEST_CASE("polling folds into one entry for each function, whatever its rhythm") {
    Rig rig;
    const auto wait = rig.enter('w');
    rig.run("sr");
    for (int round = 0; round < 1000; ++round) {
        rig.run("p(b)i", 7);
        rig.run("p(be(f))i");
    }
    rig.run("z");
    rig.leave(wait);
    CHECK(rig.read_back().outline() == "w .s .r .px8000 ..bx8000 ..ex1000 ...fx1000 .ix8000 .z");
}

TEST_CASE("a call with a payload, a slow call and a long gap each end a fold") {
    Rig rig;
    rig.run("t", 100);
    const auto call = rig.enter('t');
    SECTION("payload") {
        rig.tree.attach(call, "!", 1);
    }
    SECTION("slow") {
        rig.now += 2000;
    }
    rig.leave(call);
    rig.run("t", 50);
    rig.now += 20'000;
    rig.run("t", 20);
    CHECK(rig.read_back().outline() == "tx100 t tx50 tx20");
}

TEST_CASE("folding keeps every call and its time under its true callers") {
    std::uint64_t entries = 0, calls = 0;
    for (unsigned seed = 0; seed < 64; ++seed) {
        CAPTURE(seed);
        Rig rig({0, 5000, 10'000, shared::max_depth});
        RandomProgram program(rig, seed);
        program.run(0);
        const ReadBack trace = rig.read_back();
        std::map<format::CallPathId, std::pair<std::uint64_t, std::uint64_t>> in_timeline, in_tree;
        for (const model::TracedCall& call : trace.calls) {
            in_timeline[call.function].first += call.count;
            in_timeline[call.function].second += call.busy_ns;
        }
        for (const auto& counts : trace.progress().counts) in_tree[counts.path] = {counts.calls, counts.total_ticks};
        REQUIRE(is_nested(trace));
        REQUIRE(in_timeline == in_tree);
        REQUIRE(trace.payloads == program.payloads);
        entries += trace.calls.size();
        calls += calls_in_timeline(trace);
    }
    CHECK(entries < calls * 3 / 4);
}

TEST_CASE("short and deep calls are left out and counted, but a payload is kept") {
    Rig rig({100, 1000, 10'000, 2});
    const auto outer = rig.enter('a');
    rig.run("s");
    const auto inner = rig.enter('b'), deep = rig.enter('c');
    rig.now += 500;
    rig.leave(deep);
    rig.leave(inner);
    const auto send = rig.enter('m');
    rig.tree.attach(send, "xy", 2);
    rig.leave(send);
    rig.leave(outer);
    const ReadBack trace = rig.read_back();
    CHECK(trace.outline() == "a .b .m");
    CHECK(trace.calls.back().hidden);
    CHECK(trace.payloads.size() == 2);
    CHECK(trace.progress().losses.filtered == 3);
    CHECK(trace.sum_for('c').total_ticks == 510);
}

TEST_CASE("a spent budget cuts the timeline, but keeps the calls that were open and all counts") {
    Rig rig({0, 0, 0, shared::max_depth});
    rig.budget = record::calls::TimelineBudget(1);
    rig.run("a(b(cd)e)f");
    const ReadBack trace = rig.read_back();
    CHECK(trace.outline() == "a .b ..c");
    CHECK(trace.progress().losses.dropped_at_limit == 3);
    CHECK(trace.sum_for('f').calls == 1);
    CHECK(rig.budget.has_cut());
}

TEST_CASE("a ring that nobody reads keeps its oldest calls and counts the rest") {
    Rig rig({0, 0, 0, shared::max_depth});
    rig.run("a", shared::ring_cells);
    rig.run("b", 5);
    rig.drain();
    rig.run("c");
    rig.drain();
    rig.full = true;
    rig.run("d", 3);
    const ReadBack trace = rig.read_back();
    CHECK(calls_in_timeline(trace) == shared::ring_cells + 1);
    CHECK(trace.progress().losses.dropped_in_ring == 5);
    CHECK(trace.progress().losses.dropped_at_limit == 3);
    CHECK(trace.progress().first_drop_ticks == 20 * (shared::ring_cells + 1));
    CHECK(trace.sum_for('b').calls == 5);
}

TEST_CASE("leaving a call closes those that a jump left open, once") {
    Rig rig;
    const auto outer = rig.enter('a'), skipped = rig.enter('b');
    rig.leave(outer);
    rig.enter('c');
    rig.enter('d');
    CHECK_FALSE(rig.tree.is_open(skipped));
    const ReadBack trace = rig.read_back();
    CHECK(trace.outline() == "a .b");
    CHECK(trace.progress().open_calls.size() == 2);
}

TEST_CASE("a region outlives the call that began it") {
    Rig rig;
    const auto starter = rig.enter('s');
    rig.tree.begin_region('R', rig.now += 10);
    rig.leave(starter);
    rig.run("w");
    const auto stopper = rig.enter('e');
    rig.tree.end_region('R', rig.now += 10);
    rig.leave(stopper);
    rig.run("z");
    const ReadBack trace = rig.read_back();
    CHECK(trace.outline() == "s .R R .w .e z");
    CHECK(trace.sum_for('R').calls == 1);
}

TEST_CASE("counts stay exact past the depth and the size of the tree") {
    Rig rig({~0ULL, 0, 0, 1});
    const auto outermost = rig.enter('r');
    for (std::uint32_t depth = 1; depth < shared::max_depth + 7; ++depth) rig.enter('r');
    rig.leave(outermost);
    rig.now += shared::max_depth;
    constexpr std::uint64_t callers = test::CallTree::max_placed_nodes / 2;
    for (std::uint64_t caller = 0; caller < callers; ++caller) {
        const auto call = rig.enter(1000 + caller);
        rig.run("x");
        rig.leave(call);
    }
    rig.run("y(y)");
    const ReadBack trace = rig.read_back();
    CHECK(trace.sum_for('r').calls == shared::max_depth + 7);
    CHECK(trace.progress().losses.untimed == 7);
    CHECK(trace.sum_for('x').calls == callers);
    CHECK(trace.sum_for('x').self_ticks == 10 * callers);
    CHECK(trace.sum_for('y').total_ticks == 30);
}

TEST_CASE("any calls at all come out nested") {
    std::mt19937 random(1);  // NOLINT: the same on every run
    for (int round = 0; round < 200; ++round) {
        std::vector<model::TracedCall> calls(random() % 40);
        for (model::TracedCall& call : calls) {
            call.start_ns = random() % 100;
            call.end_ns = call.start_ns + random() % 100;
            call.busy_ns = random() % 200;
            call.count = random() % 3;
            call.depth = random() % 5;
        }
        model::nest_calls(calls);
        std::vector<std::int64_t> ends;
        for (const model::TracedCall& call : calls) {
            REQUIRE(call.depth <= ends.size());
            REQUIRE((call.depth == ends.size() || call.start_ns >= ends[call.depth]));
            ends.resize(call.depth);
            REQUIRE((call.start_ns <= call.end_ns && (ends.empty() || call.end_ns <= ends.back())));
            ends.push_back(call.end_ns);
        }
    }
}

#include "analysis/messages/messages.hpp"

#include <catch2/catch.hpp>
#include <limits>

#include "format/mpi_events.hpp"

namespace mpisample::analysis {
namespace {

namespace mpi = format::mpi;
using model::RankTrace;
using model::ThreadTrace;
using model::TracedCall;

/// A rank with one thread, whose operations are posted in the order in which they are added.
class ScriptedRank {
public:
    explicit ScriptedRank(std::uint32_t rank) {
        trace.header.rank = rank;
        trace.functions.push_back({"MPI_Call", format::FunctionKind::mpi, ""});
        trace.threads.emplace_back();
    }

    ScriptedRank& call(std::int64_t start, std::int64_t end, std::vector<mpi::Event> events) {
        ThreadTrace& thread = trace.threads.front();
        TracedCall call{.start_ns = start, .end_ns = end, .payload_offset = thread.payloads.size()};
        for (mpi::Event& event : events) {
            if (event.serial == 0) event.serial = ++serial_;
            std::uint8_t bytes[mpi::max_encoded_size];
            thread.payloads.insert(thread.payloads.end(), bytes, bytes + mpi::encode(event, bytes));
        }
        call.payload_size = thread.payloads.size() - call.payload_offset;
        thread.calls.push_back(call);
        return *this;
    }

    RankTrace trace;

private:
    std::uint64_t serial_ = 0;
};

mpi::Event message_end(mpi::Kind kind, std::int32_t peer, std::uint64_t bytes = 8, std::uint64_t serial = 0) {
    return {.kind = kind, .peer = peer, .communicator = mpi::world, .serial = serial, .bytes = bytes};
}

MessageSummary match_ranks(const std::vector<ScriptedRank>& ranks) {
    MessageMatcher matcher(ranks.size());
    for (std::size_t i = 0; i < ranks.size(); ++i) {
        matcher.add(i, [&](const model::CallVisitor& visit) {
            RankTrace trace = ranks[i].trace;
            ThreadTrace& thread = trace.threads.front();
            for (const TracedCall& call : thread.calls) visit(trace, thread, call, thread.payload(call));
            return trace;
        });
    }
    return matcher.summarize();
}

constexpr auto sent = mpi::Kind::send;
constexpr auto received = mpi::Kind::receive;

TEST_CASE("extreme events fit their buffer and come back whole, and cut ones are refused") {
    constexpr auto most = std::numeric_limits<std::uint64_t>::max();
    constexpr auto least = std::numeric_limits<std::int32_t>::min();
    const mpi::Event event{mpi::Kind::collective, 0x9f, mpi::Collective::exscan, least, least, most, most, most, most};
    std::vector<std::uint8_t> bytes(mpi::max_encoded_size);
    bytes.resize(mpi::encode(event, bytes.data()));
    bytes.insert(bytes.begin(), {200, 1, 0});  // An item from a later release.
    mpi::Payload payload;
    REQUIRE(mpi::decode(bytes, payload));
    CHECK(payload.events == std::vector{event});
    for (bytes.pop_back(); bytes.size() > 3; bytes.pop_back()) CHECK_FALSE(mpi::decode(bytes, payload));
}

TEST_CASE("a serial of any length comes back whole") {
    const unsigned bits = GENERATE(range(1U, 36U));
    const std::uint64_t serial = (std::uint64_t{1} << bits) - GENERATE(0U, 1U);
    const mpi::Event event{.serial = serial, .bytes = 8};
    std::vector<std::uint8_t> bytes(mpi::max_encoded_size);
    bytes.resize(mpi::encode(event, bytes.data()));
    mpi::Payload payload;
    REQUIRE(mpi::decode(bytes, payload));
    CHECK(payload.events == std::vector{event});
}

TEST_CASE("a wait for several messages is charged once, to the last sender") {
    const auto summary =
        match_ranks({ScriptedRank(0).call(100, 1000, {message_end(received, 1), message_end(received, 2)}),
                     ScriptedRank(1).call(900, 910, {message_end(sent, 0)}),
                     ScriptedRank(2).call(400, 410, {message_end(sent, 0)})});
    REQUIRE(summary.late_senders.size() == 1);
    CHECK(summary.late_senders[0].late.wait_ns == 800);
    CHECK(summary.late_senders[0].worst_sender == 1);
    CHECK(summary.pairs.at(1).late.calls == 0);
}

TEST_CASE("receives match in the order of posting, not of completion") {
    const auto summary =
        match_ranks({ScriptedRank(0).call(0, 10, {message_end(sent, 1, 4)}).call(500, 510, {message_end(sent, 1, 8)}),
                     ScriptedRank(1)
                         .call(100, 600, {message_end(received, 0, 8, 2)})
                         .call(700, 710, {message_end(received, 0, 4, 1)})});
    CHECK(summary.counts.matched == 2);
    CHECK(summary.pairs.at(0).late.wait_ns == 400);
}

TEST_CASE("no pair is guessed") {
    ScriptedRank sender(0);
    ScriptedRank receiver(1);
    sender.call(0, 1, {message_end(sent, 1)}).call(2, 3, {message_end(sent, 1, 16)}).call(4, 5, {message_end(sent, 1)});
    receiver.call(10, 11, {message_end(received, 0)});

    SECTION("after sizes that disagree") {
        receiver.call(12, 13, {message_end(received, 0)}).call(14, 15, {message_end(received, 0)});
    }
    SECTION("after a dropped call") {
        receiver.call(12, 13, {message_end(received, 0, 16)});
        sender.trace.first_drop_ns = 2;
    }
    SECTION("after the count of unrecorded messages was lost") {
        receiver.call(12, 13, {message_end(mpi::Kind::lost_count, 0), message_end(received, 0, 16)});
    }
    SECTION("with a cancelled send") {
        receiver.call(12, 13, {message_end(received, 0, 16)});
        sender.call(6, 7, {message_end(mpi::Kind::cancelled, 1, 16, 2)});
    }
    CHECK(match_ranks({sender, receiver}).counts.matched == 1);
}

TEST_CASE("a clock that runs ahead is reported, and makes no wait longer than its call") {
    const auto summary = match_ranks({ScriptedRank(0).call(5'000'000, 5'000'100, {message_end(sent, 1)}),
                                      ScriptedRank(1).call(0, 1000, {message_end(received, 0)})});
    CHECK(summary.counts.earliest_ns == 4'999'000);
    CHECK(summary.pairs.at(0).late.wait_ns == 1000);
}

TEST_CASE("a window chooses what is counted, not what is matched") {
    ScriptedRank sender(0);
    sender.call(300, 310, {message_end(sent, 1)}).trace.threads[0].calls[0].counted = false;
    const auto summary = match_ranks({sender, ScriptedRank(1).call(100, 400, {message_end(received, 0)})});
    CHECK(summary.counts.sent.count == 0);
    CHECK(summary.pairs.at(0).late.wait_ns == 200);
}

TEST_CASE("messages match across batches, also where they complete in reverse") {
    constexpr std::int64_t count = 300'000;
    const auto end_of = [](mpi::Kind kind, std::int32_t peer, std::int64_t number) {
        mpi::Event event = message_end(kind, peer, number % 1000, number + 1);
        event.tag = static_cast<std::int32_t>(number % 7);
        return event;
    };
    ScriptedRank sender(0);
    ScriptedRank receiver(1);
    for (std::int64_t i = 0; i < count; ++i) {
        sender.call(count + 10, count + 11, {end_of(sent, 1, i)});
        receiver.call(i, 2 * count, {end_of(received, 0, count - 1 - i)});
    }
    const auto summary = match_ranks({sender, receiver});
    CHECK(summary.counts.matched == count);
    CHECK(summary.pairs.at(0).messages.bytes == count / 1000 * 499'500);
    CHECK(summary.pairs.at(0).late.wait_ns == count * 10 + count * (count + 1) / 2);
}

TEST_CASE("a ring of 5,000 ranks finds its one late sender") {
    constexpr std::int32_t size = 5000;
    std::vector<ScriptedRank> ranks;
    for (std::int32_t rank = 0; rank < size; ++rank) {
        ranks.emplace_back(rank).call(
            rank == 4321 ? 900 : 0, 1000,
            {message_end(sent, (rank + 1) % size), message_end(received, (rank + size - 1) % size)});
    }
    const auto summary = match_ranks(ranks);
    CHECK(summary.counts.matched == size);
    CHECK(summary.late_senders.at(0).worst_sender == 4321);
    CHECK(summary.late_senders.at(0).late.wait_ns == 900);
}

}  // namespace
}  // namespace mpisample::analysis

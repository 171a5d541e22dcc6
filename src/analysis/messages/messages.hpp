#pragma once

// The messages of a run: who sent what to whom, and who waited for it.

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "analysis/messages/queues.hpp"

namespace mpisample::analysis {

struct Traffic {
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;

    void add(const Traffic& other) {
        count += other.count;
        bytes += other.bytes;
    }
};

/// Calls that were waiting for a message before its send began.
struct LateCalls {
    std::uint64_t calls = 0;
    std::int64_t wait_ns = 0;

    void add(const LateCalls& other) {
        calls += other.calls;
        wait_ns += other.wait_ns;
    }
};

struct RankPair {
    std::uint32_t sender = 0;
    std::uint32_t receiver = 0;
    Traffic messages{};
    LateCalls late{};

    /// The row covers this many ranks from `receiver` on. A sender with very many peers counts them in blocks.
    std::uint32_t receivers = 1;
};

struct OneSidedPair {
    std::uint32_t origin = 0;
    std::uint32_t target = 0;
    Traffic puts{};
    Traffic gets{};
    std::uint32_t targets = 1;
};

struct CallPlace {
    std::string function;
    std::string site;

    bool operator<(const CallPlace& other) const {
        return function != other.function ? function < other.function : site < other.site;
    }
};

/// One sending call and one waiting call in the code, over all ranks.
struct LateSender {
    CallPlace send;
    CallPlace wait;
    LateCalls late{};
    std::uint32_t worst_sender = 0;
    std::int64_t worst_sender_wait_ns = 0;
};

struct CollectiveTraffic {
    std::string function;
    std::uint64_t calls = 0;
    std::uint64_t bytes_out = 0;
    std::uint64_t bytes_in = 0;
};

struct MessageCounts {
    Traffic sent;
    std::uint64_t received = 0;
    std::uint64_t matched = 0;            ///< Of those received.
    std::uint64_t unrecorded = 0;         ///< Sent while tracing was off, and in no other figure.
    std::uint64_t early = 0;              ///< Received before they were sent, by the clocks.
    std::int64_t earliest_ns = 0;         ///< By how much, at most.
    std::uint64_t ranks_with_losses = 0;  ///< Ranks whose timelines lack calls.
};

/// By format::mpi::site_key().
using SiteNames = std::map<std::uint32_t, CallPlace>;

struct MessageSummary {
    bool is_counted = false;  ///< The run was not traced, so no message is matched, and lateness is an estimate.
    std::uint64_t ranks = 0;
    MessageCounts counts;
    std::vector<RankPair> pairs;           ///< By sender and receiver.
    std::vector<Traffic> sizes;            ///< By the bit width of the size: 0, 1, 2-3, 4-7 and so on.
    std::vector<LateSender> late_senders;  ///< The longest wait first.
    std::vector<CollectiveTraffic> collectives;
    std::vector<OneSidedPair> one_sided;

    /// Each with the names of its `send_site_keys`.
    std::vector<std::pair<MatchQueues, std::vector<CallPlace>>> queues;
};

/// The pairs, summed over a few blocks of neighbouring ranks.
struct TrafficBlocks {
    std::vector<std::string> labels;  ///< Such as `8-15`.
    std::vector<Traffic> cells;       ///< By sender, then by receiver.
};
TrafficBlocks sum_in_blocks(std::span<const RankPair> pairs, std::uint32_t most_blocks);

/// `first` alone, or a range.
std::string block_text(std::uint64_t first, std::uint64_t ranks);

/// Takes in the ranks one at a time, and keeps only the two ends of each message.
class MessageMatcher {
public:
    /// All calls are matched, but only those with TracedCall::counted enter the figures.
    explicit MessageMatcher(std::size_t files);
    ~MessageMatcher();

    /// As RankReader::read_calls().
    using CallSource = std::function<model::RankTrace(const model::CallVisitor&)>;

    /// May run on several threads, for different indices.
    void add(std::size_t index, const CallSource& read_calls);

    MessageSummary summarize() const;

    struct Rank;

private:
    std::vector<Rank> ranks_;
};

/// From the exact counts of a whole run, traced or not. It also gives the names of the sites.
MessageSummary count_messages(const model::Profile& profile, bool with_waits, SiteNames& sites);

/// From the trace, or else from the counts. Throws base::Error if the run has neither.
MessageSummary summarize_messages(const model::Profile& profile);

}  // namespace mpisample::analysis

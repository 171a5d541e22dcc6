// Turns a timeline from post-order, as the file has it (each call after its callees), into pre-order, in bounded
// memory. Sorting the whole timeline would be simpler, but it may not fit.
//
// The first pass finds the *large calls*: those with so many entries below them that these cannot be buffered until the
// call's own entry comes, such as `main`. The second pass emits each large call when it reaches its first callee. The
// entries between large calls are buffered in *pieces*, and nest_calls() reorders each piece.

#include "model/calls/calls_in_order.hpp"

#include <algorithm>
#include <map>

#include "model/calls/nesting.hpp"

namespace mpisample::model {
namespace {

constexpr std::uint64_t entries_in_a_piece = 1 << 14;

/// While one thread is streamed, the next threads are buffered whole, up to this many entries in all. That saves a pass
/// over the file for each of them.
constexpr std::uint64_t most_held_entries = 1 << 19;

struct LargeCall {
    /// The indices, among the thread's entries, of its first callee and of the call itself.
    std::uint64_t first = 0;

    std::uint64_t last = 0;
    TracedCall call;
    std::vector<std::uint8_t> payload;
};

/// What the first pass learns about a thread.
class ThreadOutline {
public:
    std::vector<LargeCall> large_calls;
    std::uint64_t chosen_entries = 0;

    void add(const TracedCall& call, base::Bytes payload) {
        std::uint64_t first = entries_;
        for (; !runs_.empty() && runs_.back().depth > call.depth; runs_.pop_back()) {
            if (runs_.back().last_start_ns >= call.start_ns) first = runs_.back().first;
        }
        if (entries_ - first >= entries_in_a_piece && call.count == 1) {
            large_calls.push_back({first, entries_, call, {payload.begin(), payload.end()}});
        }
        if (runs_.empty() || runs_.back().depth != call.depth) runs_.push_back({first, call.depth, 0});
        runs_.back().last_start_ns = call.start_ns;
        ++entries_;
        chosen_entries += call.chosen ? 1 : 0;
    }

private:
    /// Consecutive entries of one depth, whose caller's entry has not been read yet.
    struct Run {
        std::uint64_t first;
        std::uint32_t depth;
        std::int64_t last_start_ns;
    };
    std::vector<Run> runs_;
    std::uint64_t entries_ = 0;
};

void hold_call(ThreadTrace& held, TracedCall call, base::Bytes payload) {
    call.payload_offset = held.payloads.size();
    call.payload_size = static_cast<std::uint32_t>(payload.size());
    held.payloads.insert(held.payloads.end(), payload.begin(), payload.end());
    held.calls.push_back(call);
}

/// Puts the buffered calls in pre-order, gives them to the visitor and empties the buffer. False if the visitor wants
/// no more.
bool pass_on_held(ThreadTrace& held, std::uint32_t depth, OrderedCallVisitor& visitor) {
    nest_calls(held.calls);
    const bool wants_more = std::ranges::all_of(held.calls, [&](TracedCall call) {
        call.depth += depth;
        return visitor.add(call, held.payload(call));
    });
    held.calls.clear();
    held.payloads.clear();
    return wants_more;
}

/// The second pass over one thread.
class ThreadReorderer {
public:
    ThreadReorderer(std::vector<LargeCall> large_calls, OrderedCallVisitor& visitor)
        : large_calls_(std::move(large_calls)), visitor_(visitor) {
        std::ranges::sort(large_calls_, {}, [](const LargeCall& large) { return std::pair(large.first, ~large.last); });
    }

    bool is_done() const { return is_done_; }

    void add(const TracedCall& call, base::Bytes payload) {
        if (is_done_) return;
        const std::uint64_t number = entries_++;
        for (; next_ < large_calls_.size() && begins_with(large_calls_[next_], number, call); ++next_) {
            if (large_calls_[next_].last >= number) open(large_calls_[next_]);
        }
        if (!open_.empty() && open_.back()->last == number) return close();

        // Folded entries that alternated overlap in time and have to be laid out together, so no piece ends among them.
        if (piece_.calls.size() >= entries_in_a_piece && piece_is_whole_ && call.start_ns >= piece_end_ns_) flush();
        piece_is_whole_ = call.depth <= (open_.empty() ? 0 : open_.back()->call.depth + 1);
        if (!call.chosen) return;
        piece_end_ns_ = std::max(piece_end_ns_, call.end_ns);
        hold_call(piece_, call, payload);
    }

    void flush() { is_done_ = is_done_ || !pass_on_held(piece_, depth_, visitor_); }

private:
    /// Whether `large` has to be emitted before this entry. The index alone does not tell: entries whose own caller was
    /// dropped from the timeline may come before its first real callee.
    static bool begins_with(const LargeCall& large, std::uint64_t number, const TracedCall& call) {
        return number >= large.last || (number >= large.first && call.start_ns >= large.call.start_ns);
    }

    void open(const LargeCall& large) {
        flush();
        open_.push_back(&large);
        if (!large.call.chosen) return;
        TracedCall call = large.call;
        call.depth = depth_++;
        is_done_ = is_done_ || !visitor_.add(call, large.payload);
    }

    void close() {
        flush();
        depth_ -= open_.back()->call.chosen ? 1 : 0;
        open_.pop_back();
    }

    std::vector<LargeCall> large_calls_;
    OrderedCallVisitor& visitor_;
    std::size_t next_ = 0;
    std::vector<const LargeCall*> open_;
    std::uint32_t depth_ = 0;  ///< How many of the open calls are chosen.
    std::uint64_t entries_ = 0;
    ThreadTrace piece_;
    std::int64_t piece_end_ns_ = std::numeric_limits<std::int64_t>::min();
    bool piece_is_whole_ = true;  ///< Every buffered call has its caller in the piece or in `open_`.
    bool is_done_ = false;
};

/// Thrown to end a pass over the file early.
struct EnoughCalls {};

void read_threads(RankReader& rank, format::ThreadId streamed, ThreadReorderer& reorderer,
                  std::map<format::ThreadId, ThreadTrace>& held) {
    try {
        rank.read_calls([&](const RankTrace&, ThreadTrace& thread, const TracedCall& call, base::Bytes payload) {
            if (thread.id == streamed) {
                reorderer.add(call, payload);
                if (reorderer.is_done() && held.empty()) throw EnoughCalls();
            } else if (const auto found = held.find(thread.id); found != held.end() && call.chosen) {
                hold_call(found->second, call, payload);
            }
        });
    } catch (const EnoughCalls&) {
        return;
    }
    reorderer.flush();
}

}  // namespace

void read_calls_in_order(const Profile& profile, std::size_t rank_index, OrderedCallVisitor& visitor) {
    std::map<format::ThreadId, ThreadOutline> outlines;
    RankTrace trace = profile.open_rank(rank_index)
                          ->read_calls([&](const RankTrace&, ThreadTrace& thread, const TracedCall& call,
                                           base::Bytes payload) { outlines[thread.id].add(call, payload); });
    std::erase_if(trace.threads, [&](const ThreadTrace& thread) { return outlines[thread.id].chosen_entries == 0; });

    for (auto thread = trace.threads.begin(); thread != trace.threads.end();) {
        std::map<format::ThreadId, ThreadTrace> held;
        auto end = thread + 1;
        for (std::uint64_t entries = 0; end != trace.threads.end(); ++end) {
            entries += outlines[end->id].chosen_entries;
            if (entries > most_held_entries) break;
            held.try_emplace(end->id);
        }
        visitor.begin_thread(trace, *thread);
        ThreadReorderer reorderer(std::move(outlines[thread->id].large_calls), visitor);
        read_threads(*profile.open_rank(rank_index), thread->id, reorderer, held);
        for (++thread; thread != end; ++thread) {
            visitor.begin_thread(trace, *thread);
            pass_on_held(held[thread->id], 0, visitor);
        }
    }
}

}  // namespace mpisample::model

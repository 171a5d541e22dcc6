#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/numbering.hpp"
#include "format/mpi_events.hpp"
#include "model/calls/trace.hpp"
#include "output/html/page_text.hpp"
#include "output/html/page_timeline.hpp"

namespace mpisample::output {
namespace {

constexpr std::size_t most_traced_ranks = 32, most_traced_calls = 40'000, most_traced_depth = 24;
constexpr std::size_t most_traced_text_bytes = 1 << 20;

/// Gathers the lanes of the traced timeline, a rank at a time.
class PageLanes {
public:
    explicit PageLanes(std::size_t calls_per_rank) : calls_per_rank_(calls_per_rank) {}

    void add_rank(const model::Rank& rank, const model::RankTrace& trace) {
        has_losses_ |= trace.first_drop_ns || !rank.ending || trace.losses.untimed + trace.losses.uncounted != 0;
        const std::int64_t too_short_ns = longest_left_out(trace);
        for (const model::ThreadTrace& thread : trace.threads) {
            Json calls = Json::array();
            for (const model::TracedCall& call : thread.calls) {
                if (call.hidden) continue;
                if (call.end_ns - call.start_ns <= too_short_ns || call.depth >= most_traced_depth) {
                    ++left_out_;
                    continue;
                }
                const Json entry{static_cast<double>(call.start_ns) / 1e9,
                                 static_cast<double>(call.end_ns - call.start_ns) / 1e9,
                                 call.depth,
                                 texts_.number(trace.functions[call.function].name),
                                 texts_.number(detail(trace, thread, call)),
                                 call.count};
                calls.insert(calls.end(), entry.begin(), entry.end());
            }
            if (calls.empty()) continue;
            lanes_.push_back({{"label", fmt::format("rank {}, thread {}", rank.rank, thread.thread.number)},
                              {"rank", rank.rank},
                              {"calls", std::move(calls)}});
        }
    }

    Json to_json(std::size_t ranks_left_out) const {
        std::string note;
        if (left_out_ > 0) note += fmt::format("{} short or deep calls are not on this page. ", left_out_);
        if (ranks_left_out > 0) note += fmt::format("{} ranks are not on this page. ", ranks_left_out);
        if (!note.empty()) note += "Make it with --ranks, --from and --to to see them. ";
        if (has_losses_) note += "The recording lacks some calls.";
        return {{"texts", page_texts(texts_.keys(), most_traced_text_bytes)}, {"lanes", lanes_}, {"note", note}};
    }

private:
    /// A caller lasts as long as its callees, so keeping the longest calls keeps their nesting.
    std::int64_t longest_left_out(const model::RankTrace& trace) const {
        std::vector<std::int64_t> durations;
        for (const model::ThreadTrace& thread : trace.threads) {
            for (const model::TracedCall& call : thread.calls) {
                if (!call.hidden) durations.push_back(call.end_ns - call.start_ns);
            }
        }
        if (durations.size() <= calls_per_rank_) return -1;
        std::ranges::nth_element(durations, durations.begin() + calls_per_rank_, std::greater<>{});
        return durations[calls_per_rank_];
    }

    static std::string detail(const model::RankTrace& trace, const model::ThreadTrace& thread,
                              const model::TracedCall& call) {
        std::string text = format::mpi::describe(thread.payload(call));
        const auto add = [&](const std::string& more) { text += (text.empty() ? "" : "; ") + more; };
        if (call.site != model::TracedCall::no_site) add("called from " + trace.sites[call.site]);
        if (call.unfinished) add("it did not return");
        return text;
    }

    std::size_t calls_per_rank_;
    base::Numbering<std::string> texts_;
    Json lanes_ = Json::array();
    std::uint64_t left_out_ = 0;
    bool has_losses_ = false;
};

}  // namespace

Json page_trace(const model::Profile& profile, const PageGrid& grid) {
    if (!profile.has_calls) return nullptr;
    std::set<std::size_t> chosen(grid.late.begin(), grid.late.end());
    for (std::size_t index = 0; chosen.size() < std::min(profile.ranks.size(), most_traced_ranks); ++index) {
        chosen.insert(index);
    }
    PageLanes lanes(most_traced_calls / chosen.size());
    for (const std::size_t index : chosen) {
        lanes.add_rank(profile.ranks[index], profile.open_rank(index)->trace(model::TraceDetail::chosen));
    }
    return lanes.to_json(profile.ranks.size() - chosen.size());
}

}  // namespace mpisample::output

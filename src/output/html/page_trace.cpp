#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/numbering.hpp"
#include "format/mpi_events.hpp"
#include "model/calls/trace.hpp"
#include "output/folded.hpp"
#include "output/html/page_parts.hpp"
#include "output/html/page_text.hpp"

namespace mpisample::output {
namespace {

constexpr std::size_t most_traced_ranks = 32, most_traced_depth = 64, most_traced_bytes = 3'500'000;

/// Takes the numbers out of a text, and leaves a `#` for each. Thousands of messages then share one text.
std::string without_numbers(std::string_view text, PageNumbers& numbers) {
    constexpr std::size_t most_digits = 15;  // The page's numbers hold these exactly.
    std::string pattern;
    while (!text.empty()) {
        const std::size_t digits = std::min({text.find_first_not_of("0123456789"), text.size(), most_digits});
        if (digits == 0 || (digits > 1 && text.front() == '0')) {
            pattern += text.front();
            text.remove_prefix(1);
        } else {
            pattern += '#';
            numbers.put(std::stoull(std::string(text.substr(0, digits))));
            text.remove_prefix(digits);
        }
    }
    return pattern;
}

/// Gathers the lanes of the traced timeline, a rank at a time. Texts stay whole: short calls give way instead.
class PageLanes {
public:
    PageLanes() { texts_.number(""); }

    void add_rank(std::size_t index, const model::Rank& rank, const model::RankTrace& trace, std::size_t most_bytes) {
        has_patches_ |= !trace.libraries.empty();
        if (trace.threads.empty()) return;
        has_losses_ |= trace.first_drop_ns || !rank.ending || trace.losses.untimed + trace.losses.uncounted != 0;
        const std::map<Place, PageNumbers> kept = longest_calls(trace, most_bytes);
        Json& lanes = lanes_[index];
        for (auto next = kept.begin(); next != kept.end();) {
            const model::ThreadTrace* const thread = next->first.first;
            PageNumbers calls;
            std::int64_t previous_ns = 0;
            for (; next != kept.end() && next->first.first == thread; ++next) {
                const std::int64_t start_ns = next->first.second->start_ns;
                calls.put(base::zigzag(start_ns - std::exchange(previous_ns, start_ns)));
                calls.put(next->second);
            }
            lanes.push_back({{"rank", index}, {"thread", thread->thread.number}, {"calls", calls.text()}});
        }
    }

    std::size_t ranks() const { return lanes_.size(); }
    std::size_t bytes() const { return bytes_; }

    Json to_json(bool has_all_ranks) const {
        Json lanes = Json::array();
        for (const auto& [index, own] : lanes_) {
            for (const Json& lane : own) lanes.push_back(lane);
        }
        return {{"texts", texts_.keys()},    {"lanes", std::move(lanes)},   {"left_out", left_out_},
                {"has_losses", has_losses_}, {"has_patches", has_patches_}, {"has_all_ranks", has_all_ranks}};
    }

private:
    /// Sorts as the trace does.
    using Place = std::pair<const model::ThreadTrace*, const model::TracedCall*>;

    /// A caller lasts as long as its callees and comes before them, so the nesting is kept.
    std::map<Place, PageNumbers> longest_calls(const model::RankTrace& trace, std::size_t most_bytes) {
        constexpr std::size_t usual_start_bytes = 4, fewest_call_bytes = 12;
        std::vector<Place> places;
        for (const model::ThreadTrace& thread : trace.threads) {
            for (const model::TracedCall& call : thread.calls) {
                if (call.hidden) continue;
                ++left_out_;
                if (call.depth < most_traced_depth) places.emplace_back(&thread, &call);
            }
        }
        const auto longest = std::span(places).first(std::min(places.size(), most_bytes / fewest_call_bytes));
        std::ranges::partial_sort(places, places.begin() + std::ssize(longest), {}, [](const Place& place) {
            return std::pair(place.second->start_ns - place.second->end_ns, place);
        });
        std::map<Place, PageNumbers> kept;
        const std::size_t end = bytes_ + most_bytes;
        for (const Place& place : longest) {
            if (bytes_ >= end) break;
            const std::size_t size = (kept[place] = encode(trace, *place.first, *place.second)).size();
            bytes_ += usual_start_bytes + size;
        }
        left_out_ -= kept.size();
        return kept;
    }

    /// All but its start.
    PageNumbers encode(const model::RankTrace& trace, const model::ThreadTrace& thread, const model::TracedCall& call) {
        PageNumbers numbers, details;
        numbers.put(call.end_ns - call.start_ns);
        numbers.put(2 * call.depth + (call.unfinished ? 1 : 0));
        numbers.put(call.count);
        if (call.count > 1) numbers.put(call.busy_ns);
        numbers.put(number_of(trace.functions[call.function].name));
        numbers.put(call.site == model::TracedCall::no_site ? 0 : number_of(trace.sites[call.site]));
        numbers.put(number_of(without_numbers(format::mpi::describe(thread.payload(call)), details)));
        numbers.put(details);
        return numbers;
    }

    std::uint32_t number_of(const std::string& text) {
        const std::size_t known = texts_.size();
        const std::uint32_t number = texts_.number(printable(text));
        if (number == known) bytes_ += script_safe_json(texts_.keys().back()).size();
        return number;
    }

    base::Numbering<std::string> texts_;
    std::map<std::size_t, Json> lanes_;  ///< By place in Profile::ranks.
    std::size_t bytes_ = 0;
    std::uint64_t left_out_ = 0;
    bool has_losses_ = false, has_patches_ = false;
};

}  // namespace

Json page_trace(const model::Profile& profile, const PageGrid& grid) {
    if (!profile.has_calls) return nullptr;
    std::vector<std::size_t> order = grid.named;
    for (std::size_t index = 0; index < profile.ranks.size(); ++index) {
        if (std::ranges::count(grid.named, index) == 0) order.push_back(index);
    }
    PageLanes lanes;
    std::size_t done = 0;
    for (; done < order.size() && lanes.ranks() < most_traced_ranks; ++done) {
        const model::RankTrace trace = profile.open_rank(order[done])->trace(model::TraceDetail::chosen);
        const std::size_t sharers = std::min(order.size() - done, most_traced_ranks - lanes.ranks());
        const std::size_t room = most_traced_bytes - std::min(most_traced_bytes, lanes.bytes());
        lanes.add_rank(order[done], profile.ranks[order[done]], trace, room / sharers);
    }
    return lanes.to_json(done == order.size());
}

}  // namespace mpisample::output

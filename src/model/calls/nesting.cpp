#include <algorithm>
#include <span>

#include "model/calls/nesting.hpp"
#include "model/calls/tick_scale.hpp"

namespace mpisample::model {
namespace {

/// For each call, the number of entries in its subtree, itself included. A call whose own caller is missing from the
/// timeline is attached to the nearest enclosing call.
std::vector<std::uint32_t> subtree_sizes(const std::vector<TracedCall>& calls) {
    std::vector<std::uint32_t> sizes(calls.size());
    for (std::size_t index = 0; index < calls.size(); ++index) {
        std::size_t first = index;
        while (first > 0 && calls[first - 1].depth > calls[index].depth &&
               calls[first - 1].start_ns >= calls[index].start_ns) {
            first -= sizes[first - 1];
        }
        sizes[index] = static_cast<std::uint32_t>(index - first + 1);
    }
    return sizes;
}

/// Turns post-order into pre-order. It permutes in place, since a timeline may take much of the memory.
void put_callers_first(std::vector<TracedCall>& calls, std::vector<std::uint32_t>& sizes) {
    std::vector<std::uint32_t> places(calls.size());
    std::vector<std::size_t> callers_firsts;
    for (std::size_t index = calls.size(); index-- > 0;) {
        while (!callers_firsts.empty() && callers_firsts.back() > index) callers_firsts.pop_back();
        const std::size_t first = index + 1 - sizes[index];
        calls[index].depth = static_cast<std::uint32_t>(callers_firsts.size());
        places[index] = static_cast<std::uint32_t>(first + callers_firsts.size());
        callers_firsts.push_back(first);
    }
    for (std::size_t index = 0; index < calls.size(); ++index) {
        for (std::uint32_t place = places[index]; place != index; place = places[index]) {
            std::swap(calls[index], calls[place]);
            std::swap(sizes[index], sizes[place]);
            std::swap(places[index], places[place]);
        }
    }
}

/// Gives the entries start and end times that can be drawn as nested bars. A folded entry spans from its first call to
/// its last, so those of functions that were called alternately overlap. Such siblings are laid side by side within
/// their joint span, each as wide as its share of the busy time.
class CallLayout {
public:
    CallLayout(std::vector<TracedCall>& calls, const std::vector<std::uint32_t>& sizes)
        : calls_(calls), sizes_(sizes), moved_(calls.size()) {}

    void run() {
        place_measured(0, calls_.size(), -TickScale::largest_ns, TickScale::largest_ns);
        for (std::size_t index = 0; index < calls_.size(); ++index) {
            const TracedCall& call = calls_[index];
            if (call.count == 1 && !moved_[index]) {
                place_measured(index + 1, index + sizes_[index], call.start_ns, call.end_ns);
            } else {
                place_in_proportion(index + 1, index + sizes_[index], call);
            }
        }
    }

private:
    /// Siblings keep their times, except where they overlap.
    void place_measured(std::size_t first, std::size_t last, std::int64_t from_ns, std::int64_t to_ns) {
        while (first < last) {
            const std::size_t end = end_of_overlap(first, last);
            std::int64_t end_ns = calls_[first].end_ns;
            for (std::size_t index = first; index < end; index += sizes_[index]) {
                calls_[index].interleaved = moved_[index] = end != first + sizes_[first];
                end_ns = std::max(end_ns, calls_[index].end_ns);
            }
            const std::int64_t start_ns = std::clamp(calls_[first].start_ns, from_ns, to_ns);
            from_ns = std::clamp(end_ns, start_ns, to_ns);
            if (moved_[first]) {
                share_span(first, end, start_ns, from_ns);
            } else {
                set_span(calls_[first], start_ns, from_ns);
            }
            first = end;
        }
    }

    std::size_t end_of_overlap(std::size_t index, std::size_t last) const {
        std::int64_t end_ns = 0;
        for (const std::size_t first = index; index < last && (index == first || calls_[index].start_ns < end_ns);
             index += sizes_[index]) {
            end_ns = index == first ? calls_[index].end_ns : std::max(end_ns, calls_[index].end_ns);
        }
        return index;
    }

    /// Lays overlapping siblings side by side. A single call keeps its duration. The folded entries are widened to fill
    /// the rest, which includes the time between calls.
    void share_span(std::size_t first, std::size_t last, std::int64_t from_ns, std::int64_t to_ns) {
        double single_ns = 0, folded_ns = 0;
        for (std::size_t index = first; index < last; index += sizes_[index]) {
            (calls_[index].count == 1 ? single_ns : folded_ns) += static_cast<double>(calls_[index].busy_ns);
        }
        const double stretch = (static_cast<double>(to_ns - from_ns) - single_ns) / std::max(folded_ns, 1.0);
        for (std::size_t index = first; index < last; index += sizes_[index]) {
            from_ns = place_at(index, from_ns, to_ns, calls_[index].count == 1 ? 1.0 : stretch);
        }
    }

    void place_in_proportion(std::size_t first, std::size_t last, const TracedCall& caller) {
        const double stretch =
            static_cast<double>(caller.end_ns - caller.start_ns) / std::max(static_cast<double>(caller.busy_ns), 1.0);
        std::int64_t from_ns = caller.start_ns;
        for (std::size_t index = first; index < last; index += sizes_[index]) {
            from_ns = place_at(index, from_ns, caller.end_ns, stretch);
        }
    }

    std::int64_t place_at(std::size_t index, std::int64_t from_ns, std::int64_t to_ns, double stretch) {
        const double wanted_ns = static_cast<double>(calls_[index].busy_ns) * std::max(stretch, 1.0);
        const auto width_ns = static_cast<std::int64_t>(std::min(wanted_ns, static_cast<double>(to_ns - from_ns)));
        set_span(calls_[index], from_ns, std::min(from_ns + width_ns, to_ns));
        moved_[index] = true;
        return calls_[index].end_ns;
    }

    static void set_span(TracedCall& call, std::int64_t start_ns, std::int64_t end_ns) {
        call.start_ns = start_ns;
        call.end_ns = end_ns;
        call.busy_ns = std::min(call.busy_ns, end_ns - start_ns);
    }

    std::vector<TracedCall>& calls_;
    const std::vector<std::uint32_t>& sizes_;
    std::vector<bool> moved_;
};

}  // namespace

void nest_calls(std::vector<TracedCall>& calls) {
    std::vector<std::uint32_t> sizes = subtree_sizes(calls);
    put_callers_first(calls, sizes);
    CallLayout(calls, sizes).run();
}

}  // namespace mpisample::model

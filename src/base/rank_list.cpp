#include "base/rank_list.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace mpisample::base {

RankList RankList::parse(std::string_view text) {
    RankList list;
    for (const std::string_view item : split(text, ',')) {
        const auto stepped = split(item, ':');
        const auto bounds = split(stepped.front(), '-');
        const auto first = parse_integer<std::uint32_t>(trim(bounds.front()));
        const auto last = parse_integer<std::uint32_t>(trim(bounds.back()));
        const auto step = stepped.size() == 1 ? 1 : parse_integer<std::uint32_t>(trim(stepped.back())).value_or(0);
        if (bounds.size() > 2 || stepped.size() > bounds.size() || !first || !last || *last < *first || step == 0) {
            throw UsageError(fmt::format(
                "--ranks: '{}' is not a rank or a rising range. Write a list such as 0,4-7,0-1023:64.", item));
        }
        list.ranges_.push_back({*first, *last, step});
    }
    return list;
}

bool RankList::contains(std::uint32_t rank) const {
    return ranges_.empty() || std::any_of(ranges_.begin(), ranges_.end(), [rank](const Range& range) {
               return rank >= range.first && rank <= range.last && (rank - range.first) % range.step == 0;
           });
}

std::uint32_t RankList::lowest() const {
    const auto by_first = [](const Range& a, const Range& b) { return a.first < b.first; };
    return ranges_.empty() ? 0 : std::min_element(ranges_.begin(), ranges_.end(), by_first)->first;
}

}  // namespace mpisample::base

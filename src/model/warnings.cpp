#include "model/warnings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"

namespace mpisample::model {

std::string describe_ranks(std::vector<std::uint32_t> ranks) {
    constexpr std::size_t most_ranges = 16;
    std::sort(ranks.begin(), ranks.end());
    ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());

    std::string text = ranks.size() == 1 ? "rank " : "ranks ";
    for (std::size_t first = 0, ranges = 0; first < ranks.size(); ++ranges) {
        if (ranges == most_ranges) return fmt::format("{} and {} more", text, ranks.size() - first);
        std::size_t last = first;
        while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
        text += fmt::format("{}{}", first == 0 ? "" : ",", ranks[first]);
        if (last != first) text += fmt::format("-{}", ranks[last]);
        first = last + 1;
    }
    return text;
}

void tell_some(const std::vector<std::string>& warnings, const std::string& more) {
    constexpr std::size_t most_warnings = 20;
    for (std::size_t i = 0; i < std::min(warnings.size(), most_warnings); ++i) tell_safely(warnings[i]);
    if (warnings.size() > most_warnings)
        base::tell(fmt::format("and {} more {}", warnings.size() - most_warnings, more));
}

void tell_safely(std::string warning) {
    const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7f; };
    std::replace_if(warning.begin(), warning.end(), is_control, '?');
    base::tell(warning);
}

}  // namespace mpisample::model

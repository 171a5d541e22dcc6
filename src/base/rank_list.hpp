#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace mpisample::base {

/// A choice of ranks, as in `0,4-7,0-1023:64`. The default holds every rank.
class RankList {
public:
    /// Throws UsageError.
    static RankList parse(std::string_view text);

    bool contains(std::uint32_t rank) const;
    bool is_everything() const { return ranges_.empty(); }
    std::uint32_t lowest() const;

private:
    struct Range {
        std::uint32_t first, last, step;
    };
    std::vector<Range> ranges_;
};

}  // namespace mpisample::base

#include "analysis/sites/wrappers.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "analysis/mpi_state/own_code.hpp"

namespace mpisample::analysis {
namespace {

/// The MPI standard reserves the prefix `MPI_`, so a caller that has it is a tool that wraps MPI.
bool is_of_a_pmpi_tool(const symbols::Frame& frame) {
    return frame.name.starts_with("MPI_");
}

class SiteChooser {
public:
    explicit SiteChooser(std::span<const CallingPlaces> ways) : ways_(ways), levels_(ways.size()) {
        for (const CallingPlaces& way : ways) {
            for (const CallingPlace& place : way) {
                auto& [first, differs] = functions_.try_emplace(place.frame->name, place, false).first->second;
                differs |= first != place;
            }
        }
    }

    std::vector<std::size_t> choose() && {
        Group all(ways_.size());
        std::iota(all.begin(), all.end(), 0);
        divide(all, 0);
        return std::move(levels_);
    }

private:
    using Group = std::vector<std::size_t>;

    bool calls_in_several_places(const CallingPlace& place) const { return functions_.at(place.frame->name).second; }

    /// Makes `level` the site of every way in `group` that is long enough. Then tries to move the site up, separately
    /// for each set of ways that share their place at that level.
    void divide(Group group, std::size_t level) {
        std::erase_if(group, [&](std::size_t way) { return ways_[way].size() <= level; });
        while (!group.empty()) {
            const CallingPlace place = ways_[group.front()][level];
            const auto others = std::stable_partition(group.begin(), group.end(),
                                                      [&](std::size_t way) { return ways_[way][level] == place; });
            const Group alike(group.begin(), others);
            group.erase(group.begin(), others);
            for (const std::size_t way : alike) levels_[way] = level;
            move_up(alike, level);
        }
    }

    void move_up(Group group, const std::size_t site) {
        for (std::size_t level = site; !calls_in_several_places(ways_[group.front()][level++]);) {
            std::erase_if(group, [&](std::size_t way) { return ways_[way].size() <= level; });
            if (group.empty()) return;
            const CallingPlace& first = ways_[group.front()][level];
            const auto differs = [&](std::size_t way) {
                return site == 0 ? ways_[way][level] != first : !ways_[way][level].is_in_function_of(first);
            };
            if (std::ranges::any_of(group, differs)) return divide(group, level);
        }
    }

    std::span<const CallingPlaces> ways_;
    std::map<std::string_view, std::pair<CallingPlace, bool>> functions_;
    std::vector<std::size_t> levels_;
};

}  // namespace

bool CallingPlace::is_in_function_of(const CallingPlace& other) const {
    return frame->name == other.frame->name && frame->module == other.frame->module;
}

bool CallingPlace::operator==(const CallingPlace& other) const {
    return frame == other.frame || (frame->line != 0 && frame->line == other.frame->line && is_in_function_of(other));
}

CallingPlaces calling_places(const model::CodePlaces& callers) {
    CallingPlaces places;
    for (const symbols::Chain* chain : callers) {
        for (auto frame = chain->rbegin(); frame != chain->rend(); ++frame) {
            const runtimes::LibraryKind library = runtimes::library_kind(frame->module);
            if (library == runtimes::LibraryKind::own && !frame->in_openmp_runtime &&
                !is_runtime_function(frame->name, library) && !is_of_a_pmpi_tool(*frame))
                places.push_back({&*frame});
        }
    }
    if (places.empty() && !callers.empty()) places.push_back({&callers.front()->back()});
    return places;
}

std::vector<std::size_t> choose_sites(std::span<const CallingPlaces> ways) {
    return SiteChooser(ways).choose();
}

}  // namespace mpisample::analysis

#pragma once

// Reduces the stacks to the units in which blame compares ranks.
//
// A *path* is a sequence of function names from the root of a stack. Stacks that differ only in their source lines, or
// in the frames inside an MPI or GPU call, have the same path. A *place* is a path together with what the thread does
// there: running, blocked, or waiting for its OpenMP team.

#include <string>
#include <vector>

#include "analysis/mpi_state/mpi_state.hpp"
#include "analysis/openmp/teams.hpp"

namespace mpisample::analysis {

/// Path 0 is the root, and has no function. A path's number is greater than its caller's.
using Path = std::uint32_t;

/// A path with what the thread does there. Places form a tree: see parent_of().
using Place = std::uint32_t;

class CodePaths {
public:
    enum class Functions : std::uint8_t {
        own,  ///< Only the program's own functions (see OwnCode). Any other counts as its caller.
        all,
    };
    enum class Activity : std::uint8_t { any, running, blocked, waiting_for_team };

    CodePaths(const Profile& profile, const MpiStacks& mpi, const TeamStacks& teams, Functions functions);

    static constexpr Place place(Path path, Activity activity) { return path * 4 + static_cast<Place>(activity); }
    static constexpr Path path_of(Place place) { return place / 4; }
    static constexpr Activity activity_of(Place place) { return static_cast<Activity>(place % 4); }

    Place place_of(const Count& count) const {
        const Place running = places_[count.stack];
        const bool is_blocked = count.kind == SampleKind::blocked && activity_of(running) == Activity::running;
        return is_blocked ? place(path_of(running), Activity::blocked) : running;
    }

    /// In the tree of places, the parent of a path's activities is the same path with Activity::any. The parent of that
    /// is the nearest caller at which samples branch, with Activity::any. Leaving out the callers in between keeps the
    /// tree small for deep stacks.
    Place parent_of(Place own) const {
        return place(activity_of(own) == Activity::any ? nodes_[path_of(own)].branch : path_of(own), Activity::any);
    }

    std::size_t size() const { return nodes_.size(); }
    Path path_of_stack(StackId stack) const { return path_of(places_[stack]); }
    Path caller_of(Path path) const { return nodes_[path].caller; }
    const std::string& name(Path path) const { return names_[nodes_[path].name]; }
    std::string_view name_or_unknown(Path path) const { return path != 0 ? name(path) : std::string_view("[unknown]"); }
    bool is_mpi_call(Path path) const { return nodes_[path].callee == Callee::mpi; }
    bool is_gpu_call(Path path) const { return nodes_[path].callee == Callee::gpu; }

    /// For each path, whether it is in a function that `matches`, or under one.
    template <typename Matches>
    std::vector<bool> under(Matches matches) const {
        std::vector<bool> by_name, inside(size());
        by_name.reserve(names_.size());
        for (const std::string& name : names_) by_name.push_back(matches(name));
        for (Path path = 1; path < size(); ++path) inside[path] = inside[caller_of(path)] || by_name[nodes_[path].name];
        return inside;
    }

private:
    enum class Callee : std::uint8_t { function, mpi, gpu };
    struct Node {
        Path caller = 0;
        std::uint32_t name = 0;
        Callee callee = Callee::function;
        Path branch = 0;  ///< The nearest caller that has several callees or samples of its own, or else the root.
    };

    void find_branches(std::span<const Count> counts);

    std::vector<Node> nodes_;
    std::vector<std::string> names_;
    std::vector<Place> places_;  ///< By stack.
};

}  // namespace mpisample::analysis

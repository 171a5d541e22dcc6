#pragma once

// What each MPI call site has done, over the ranks of a run: its calls, bytes and time by size, and the algorithms.

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/call_totals.hpp"

namespace mpisample::analysis {

struct SiteTotals {
    std::uint64_t calls = 0, bytes = 0;
    double total_s = 0;
    std::set<std::string> algorithms{};  ///< With `?` where the name is a guess.

    void operator+=(const SiteTotals& more);
};

struct CallSite {
    struct Place {
        std::optional<std::uint32_t> rank;  ///< None where the ranks are summed.
        std::string call, caller, file;
        std::uint32_t line = 0;

        // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the 0 of a defaulted comparison for a pointer.
        friend auto operator<=>(const Place&, const Place&) = default;
    };

    struct Line {
        Place place;
        double share = 0;  ///< Of the site's time, by the samples.
    };

    Place place;
    std::string wrapper{};      ///< The function that has called MPI itself, if that is not `caller`.
    bool is_estimated = false;  ///< The caller was inferred: all samples of this call lie under one line of Python.
    std::vector<Line> python_lines{};  ///< Where there are several such lines.
    SiteTotals all{};
    std::map<std::uint32_t, SiteTotals> sizes{};  ///< By format::size_class_of().
};

struct CallSites {
    std::vector<CallSite> sites;           ///< By rank, then by falling time.
    std::vector<FunctionCalls> functions;  ///< The same, for each MPI function.
    std::string library;                   ///< How the MPI names itself.
    std::uint64_t uncounted = 0;
    std::optional<double> lag_s;  ///< The most by which the counts of a running or killed rank end before its samples.
};

struct SiteOptions {
    bool by_rank = false;
    std::size_t depth = 0;  ///< 1 for the direct caller, 2 for its caller, and so on. 0 goes up through wrappers.
};

/// Takes a profile with LoadOptions::calls. The counts are those of the whole run, whatever the window and the region.
CallSites find_call_sites(const model::Profile& profile, const SiteOptions& options);

/// Throws base::Error for --from, --to or --region, since the counts have neither times nor regions.
void require_whole_run(const model::Selection& selection);

/// One size at one site, in the run before and in the run after.
struct SiteChange {
    CallSite::Place place;
    std::uint32_t size_class = 0;
    std::array<SiteTotals, 2> runs{};
};

/// The largest change of time comes first.
std::vector<SiteChange> compare_sites(const CallSites& before, const CallSites& after);

}  // namespace mpisample::analysis

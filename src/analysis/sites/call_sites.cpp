#include "analysis/sites/call_sites.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "analysis/mpi_state/mpi_state.hpp"
#include "analysis/mpi_state/own_code.hpp"
#include "analysis/sites/wrappers.hpp"
#include "base/error.hpp"
#include "base/spellings.hpp"
#include "base/text.hpp"

namespace mpisample::analysis {
namespace {

using format::CallField;

/// The algorithm that a probe shows (see format::MpiCounts::probes). It is the innermost algorithm of the call's own
/// collective, since one may fall back on another. If there is none, it is the first of another collective from which
/// the call is built.
Algorithm algorithm_in_probe(const std::string& call, const model::CodePlaces& passed) {
    Algorithm chosen;
    for (const symbols::Chain* chain : passed) {
        for (const symbols::Frame& frame : *chain) {
            Algorithm algorithm = algorithm_of({.name = frame.name, .name_kind = frame.kind, .module = {}, .file = {}});
            if (algorithm.is_composed() && algorithm.belongs_to(call)) return algorithm;
            if (!algorithm.name.empty() && (chosen.name.empty() || algorithm.belongs_to(call)))
                chosen = std::move(algorithm);
        }
    }
    return chosen;
}

/// The algorithms of the call's own collective or, if no probe shows one, those of the collectives that it is built
/// from.
std::set<std::string> algorithms_in(const std::string& call, const std::set<model::CodePlaces>& probes) {
    std::set<std::string> own, parts;
    for (const model::CodePlaces& passed : probes) {
        const Algorithm algorithm = algorithm_in_probe(call, passed);
        if (!algorithm.name.empty()) (algorithm.belongs_to(call) ? own : parts).insert(algorithm.name_within(call));
    }
    return own.empty() ? parts : own;
}

/// The sums over ranks for each *way* of making a call, which is its whole chain of callers. The sites are chosen from
/// these.
class Ways {
public:
    struct Size {
        format::Tallies<CallField> tallies{};
        std::set<model::CodePlaces> probes{};
    };
    using Key = std::pair<std::optional<std::uint32_t>, model::CodePlaces>;
    using OfCall = std::map<Key, std::map<std::uint32_t, Size>>;

    void add(const model::CountedCalls& calls, std::optional<std::uint32_t> rank) {
        Size& size = by_call[calls.call][{rank, calls.callers}][calls.size_class];
        size.tallies += calls.tallies;
        size.probes.insert(calls.probes.begin(), calls.probes.end());
    }

    std::map<std::string, OfCall> by_call;
};

/// For each MPI function, the Python lines under which it was sampled, and their shares.
using PythonCallers = std::map<std::string_view, std::map<const Frame*, double>>;

PythonCallers find_python_callers(const Profile& profile, const MpiStacks& mpi) {
    const OwnCode own(profile, mpi);
    PythonCallers callers;
    for (const Count& count : profile.counts) {
        if (!mpi.in_mpi(count.stack)) continue;
        const Frame* const caller = own.innermost(count.stack);
        if (caller != nullptr && caller->kind == FrameKind::python)
            callers[mpi.plain_name(mpi.call_number(count.stack))][caller] += static_cast<double>(count.weight);
    }
    for (auto& [call, weights] : callers) {
        double all = 0;
        for (const auto& [frame, weight] : weights) all += weight;
        for (auto& [frame, weight] : weights) weight /= std::max(all, 1.0);
    }
    return callers;
}

class SiteTable {
public:
    SiteTable(const Profile& profile, std::size_t depth)
        : depth_(depth), mpi_(profile), python_callers_(find_python_callers(profile, mpi_)) {}

    void add(const std::string& call, const Ways::OfCall& ways) {
        std::vector<CallingPlaces> places;
        for (const auto& [key, sizes] : ways) places.push_back(calling_places(key.second));
        const std::vector<std::size_t> levels = choose_sites(places);
        std::size_t way = 0;
        for (const auto& [key, sizes] : ways) {
            const CallingPlaces& own = places[way];
            const std::size_t level = depth_ != 0 ? std::min(depth_, own.size()) - 1 : levels[way];
            ++way;
            if (own.empty()) {
                add_sizes(site_at({key.first, call, "[unknown]", ""}), sizes);
            } else if (depth_ == 0 && own.front().frame->module.find(".cpython-") != std::string::npos) {
                add_to_python(key.first, call, sizes);
            } else {
                const symbols::Frame& frame = *own[level].frame;
                CallSite& site = site_at({key.first, call, frame.name, frame.file, frame.line});
                if (level > 0) site.wrapper = std::max(site.wrapper, own.front().frame->name);
                add_sizes(site, sizes);
            }
        }
    }

    std::vector<CallSite> finish() && {
        std::vector<CallSite> all;
        for (auto& [place, site] : sites_) {
            if (site.all.calls != 0) all.push_back(std::move(site));
        }
        std::ranges::stable_sort(all, {},
                                 [](const CallSite& site) { return std::pair(site.place.rank, -site.all.total_s); });
        return all;
    }

private:
    using Sizes = std::map<std::uint32_t, Ways::Size>;

    CallSite& site_at(const CallSite::Place& place) { return sites_.try_emplace(place, CallSite{place}).first->second; }

    /// The agent sees only the interpreter's own frames at a call. Samples tell how the time divides among the lines,
    /// but not which of them has made how many calls, or of what size.
    void add_to_python(std::optional<std::uint32_t> rank, const std::string& call, const Sizes& sizes) {
        std::vector<CallSite::Line> lines;
        if (const auto callers = python_callers_.find(call); callers != python_callers_.end()) {
            for (const auto& [frame, share] : callers->second)
                lines.push_back({{rank, call, frame->name, frame->file, frame->line}, share});
        }
        std::ranges::stable_sort(lines, std::greater{}, &CallSite::Line::share);
        CallSite& site = site_at(lines.size() == 1 ? lines.front().place : CallSite::Place{rank, call, "[Python]", ""});
        site.is_estimated = lines.size() == 1;
        if (lines.size() > 1) site.python_lines = std::move(lines);
        add_sizes(site, sizes);
    }

    static void add_sizes(CallSite& site, const Sizes& sizes) {
        for (const auto& [size_class, size] : sizes) {
            const SiteTotals totals{size.tallies.of(CallField::calls), size.tallies.of(CallField::bytes),
                                    static_cast<double>(size.tallies.of(CallField::time)) / 1e9,
                                    algorithms_in(site.place.call, size.probes)};
            if (totals.calls == 0) continue;
            site.all += totals;
            if (size_class != format::no_size_class) site.sizes[size_class] += totals;
        }
    }

    std::size_t depth_;
    MpiStacks mpi_;
    PythonCallers python_callers_;
    std::map<CallSite::Place, CallSite> sites_;
};

using FunctionsByRank = std::map<std::pair<std::optional<std::uint32_t>, std::string>, FunctionCalls>;

void add_functions(const model::RankCounts& counts, std::optional<std::uint32_t> rank, FunctionsByRank& functions) {
    std::map<std::string, format::Tallies<CallField>> sums;
    for (const model::CountedCalls& calls : counts.calls) sums[calls.call] += calls.tallies;
    for (const auto& [call, sum] : sums) {
        FunctionCalls& row =
            functions.try_emplace({rank, call}, FunctionCalls{{call, format::FunctionKind::mpi, ""}, rank})
                .first->second;
        const double total_s = static_cast<double>(sum.of(CallField::time)) / 1e9;
        row.calls += sum.of(CallField::calls);
        row.self_s = row.total_s += total_s;
        row.max_rank_total_s = std::max(row.max_rank_total_s, total_s);
        ++row.ranks;
    }
}

}  // namespace

void SiteTotals::operator+=(const SiteTotals& more) {
    calls += more.calls;
    bytes += more.bytes;
    total_s += more.total_s;
    algorithms.insert(more.algorithms.begin(), more.algorithms.end());
}

CallSites find_call_sites(const model::Profile& profile, const SiteOptions& options) {
    CallSites result;
    Ways ways;
    FunctionsByRank functions;
    std::mutex mutex;
    const std::string& wanted = profile.selection.function;
    profile.for_each_rank("adding up sites", [&](std::size_t index, model::RankReader& reader, unsigned) {
        model::RankCounts counts = reader.mpi_counts();
        std::erase_if(counts.calls, [&](const model::CountedCalls& calls) {
            return !wanted.empty() && !base::shown_name_matches(wanted, calls.call);
        });
        const model::Rank& rank = profile.ranks[index];
        const auto own = options.by_rank ? std::optional(rank.rank) : std::nullopt;
        const std::scoped_lock lock(mutex);
        for (const model::CountedCalls& calls : counts.calls) ways.add(calls, own);
        add_functions(counts, own, functions);
        result.library = std::max(result.library, counts.library);
        result.uncounted += counts.uncounted;
        if (!rank.ending && !counts.calls.empty())
            result.lag_s = std::max(result.lag_s.value_or(0), static_cast<double>(rank.end_ns - counts.until_ns) / 1e9);
    });
    SiteTable table(profile, options.depth);
    for (const auto& [call, of_call] : ways.by_call) table.add(call, of_call);
    result.sites = std::move(table).finish();
    for (auto& [key, row] : functions) result.functions.push_back(std::move(row));
    std::ranges::stable_sort(result.functions, {},
                             [](const FunctionCalls& row) { return std::pair(row.rank, -row.total_s); });
    return result;
}

void require_whole_run(const model::Selection& selection) {
    if (selection.is_whole_run()) return;
    throw base::Error(
        "the MPI calls of a run that was not traced are counted for the whole run; for --from, --to or --region, "
        "record it with --trace-mpi, or record only that part with --delay and --duration");
}

std::vector<SiteChange> compare_sites(const CallSites& before, const CallSites& after) {
    std::map<std::pair<CallSite::Place, std::uint32_t>, std::array<SiteTotals, 2>> rows;
    for (const std::size_t side : {0, 1}) {
        for (const CallSite& site : (side == 0 ? before : after).sites) {
            // Two builds may lie in different folders.
            CallSite::Place place = site.place;
            place.file = base::base_name(site.place.file);
            if (site.sizes.empty()) rows[{place, format::no_size_class}][side] += site.all;
            for (const auto& [size_class, totals] : site.sizes) rows[{place, size_class}][side] += totals;
        }
    }
    std::vector<SiteChange> changes;
    changes.reserve(rows.size());
    for (auto& [key, runs] : rows) changes.push_back({key.first, key.second, std::move(runs)});
    std::ranges::stable_sort(
        changes, {}, [](const SiteChange& one) { return -std::abs(one.runs[1].total_s - one.runs[0].total_s); });
    return changes;
}

}  // namespace mpisample::analysis

#include "analysis/call_totals.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <tuple>

#include "base/text.hpp"
#include "model/calls/inlining.hpp"

namespace mpisample::analysis {
namespace {

/// Integer sums do not depend on the order of the ranks, and 128 bits hold a year of a million ranks.
struct CallSum {
    std::uint64_t calls = 0, ranks = 0;
    __int128_t total_ns = 0, self_ns = 0, max_rank_ns = 0;
};

void add_calls_in_window(const model::ThreadTrace& thread, std::vector<CallSum>& sums) {
    struct Open {
        std::uint32_t function;
        bool counted;
    };
    std::vector<Open> stack;
    std::vector<std::uint32_t> counted_open(sums.size());
    for (const model::TracedCall& call : thread.calls) {
        for (; stack.size() > call.depth; stack.pop_back()) counted_open[stack.back().function] -= stack.back().counted;
        if (!stack.empty() && stack.back().counted) sums[stack.back().function].self_ns -= call.busy_ns;
        stack.push_back({call.function, call.counted});
        if (!call.counted) continue;
        CallSum& sum = sums[call.function];
        sum.calls += call.count;
        sum.self_ns += call.busy_ns;
        if (counted_open[call.function]++ == 0) sum.total_ns += call.busy_ns;
    }
}

std::vector<CallSum> sum_threads(const model::RankTrace& trace, bool has_time_range) {
    std::vector<CallSum> sums(trace.functions.size());
    for (const model::ThreadTrace& thread : trace.threads) {
        if (has_time_range) {
            add_calls_in_window(thread, sums);
            continue;
        }
        for (const auto& [function, totals] : thread.totals) {
            sums[function].calls += totals.calls;
            sums[function].total_ns += totals.total_ns;
            sums[function].self_ns += totals.self_ns;
        }
    }
    return sums;
}

class RunCallSums {
public:
    void add(const model::RankTrace& trace, const std::vector<CallSum>& sums, std::optional<std::uint32_t> rank) {
        for (std::size_t index = 0; index < sums.size(); ++index) {
            if (sums[index].calls == 0 && sums[index].total_ns == 0) continue;
            const model::TracedFunction& function = trace.functions[index];
            CallSum& sum = functions_[{rank, function}];
            sum.calls += sums[index].calls;
            sum.total_ns += sums[index].total_ns;
            sum.self_ns += sums[index].self_ns;
            sum.max_rank_ns = std::max(sum.max_rank_ns, sums[index].total_ns);
            ++sum.ranks;
        }
        for (const model::PatchedLibrary& library : trace.libraries) {
            model::PatchedLibrary& kept = libraries_[library.path];
            if (std::pair(library.patched, library.skipped.size()) >= std::pair(kept.patched, kept.skipped.size())) {
                kept = library;
            }
        }
        losses_ += trace.losses;
    }

    CallTotals result() const {
        const auto seconds = [](__int128_t ns) { return static_cast<double>(ns) / 1e9; };
        CallTotals totals;
        for (const auto& [key, sum] : functions_) {
            const auto& [rank, function] = key;
            totals.functions.push_back({function, rank, sum.calls, seconds(sum.total_ns), seconds(sum.self_ns),
                                        sum.ranks, seconds(sum.max_rank_ns)});
        }
        std::ranges::stable_sort(totals.functions, {},
                                 [](const FunctionCalls& row) { return std::pair(row.rank, -row.total_s); });
        for (const auto& [path, library] : libraries_) totals.libraries.push_back(library);
        totals.losses = losses_;
        return totals;
    }

private:
    std::map<std::pair<std::optional<std::uint32_t>, model::TracedFunction>, CallSum> functions_;
    std::map<std::string, model::PatchedLibrary> libraries_;
    format::TraceLosses losses_;
};

}  // namespace

CallTotals total_calls(const model::Profile& profile, bool by_rank) {
    const bool has_time_range = profile.selection.has_time_range();
    RunCallSums sums;
    std::mutex mutex;
    profile.for_each_rank("adding up calls", [&](std::size_t index, model::RankReader& rank, unsigned) {
        // A call's self time needs all its callees, also those after --to.
        const model::RankTrace trace =
            rank.trace(has_time_range ? model::TraceDetail::all : model::TraceDetail::totals);
        const std::vector<CallSum> rank_sums = sum_threads(trace, has_time_range);
        const std::scoped_lock lock(mutex);
        sums.add(trace, rank_sums, by_rank ? std::optional(profile.ranks[index].rank) : std::nullopt);
    });
    return sums.result();
}

void mark_inlined_functions(const model::Profile& profile, CallTotals& totals) {
    for (const model::PatchedLibrary& library : totals.libraries) {
        const std::string file(base::base_name(library.path));
        std::set<std::string> called, names;
        for (const FunctionCalls& row : totals.functions) {
            if (row.function.library == file) called.insert(row.function.unmarked_name);
        }
        // With a chosen function, leave out the functions without calls: they may be inlined only outside it.
        if (profile.selection.function.empty()) names.insert(library.functions.begin(), library.functions.end());
        names.insert(called.begin(), called.end());
        const auto inlined = names.empty() ? std::nullopt : model::find_inlined_calls(profile, library, names);
        if (!inlined) continue;
        for (const auto& [name, sites] : *inlined) {
            if (!called.contains(name))
                totals.functions.push_back({{name, format::FunctionKind::code, file, name}, {}});
        }
        for (FunctionCalls& row : totals.functions) {
            if (row.function.library != file) continue;
            const auto found = inlined->find(row.function.unmarked_name);
            row.inlined_sites = found != inlined->end() ? found->second : 0;
        }
    }
}

std::vector<CallChange> compare_calls(const CallTotals& before, const CallTotals& after) {
    // Not by library, since two builds of a program may have different names.
    std::map<std::pair<std::string, format::FunctionKind>, CallChange> by_function;
    for (const std::size_t side : {0, 1}) {
        for (const FunctionCalls& row : (side == 0 ? before : after).functions) {
            CallChange& change = by_function[{row.function.name, row.function.kind}];
            change.name = row.function.name;
            change.calls[side] += row.calls;
            change.total_s[side] += row.total_s;
            change.self_s[side] += row.self_s;
        }
    }
    std::vector<CallChange> changes;
    changes.reserve(by_function.size());
    for (auto& [function, change] : by_function) changes.push_back(std::move(change));
    std::ranges::stable_sort(changes, {}, [](const CallChange& c) { return -std::abs(c.total_s[1] - c.total_s[0]); });
    return changes;
}

}  // namespace mpisample::analysis

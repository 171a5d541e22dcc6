#include "analysis/call_totals.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <tuple>

#include "base/error.hpp"
#include "model/parallel.hpp"
#include "model/wording.hpp"

namespace mpisample::analysis {
namespace {

/// Whole nanoseconds add up to the same in any order, and a year of a million ranks fits.
struct CallSum {
    std::uint64_t calls = 0, ranks = 0;
    __int128_t total_ns = 0, self_ns = 0, max_rank_ns = 0;
};

void add_calls_in_window(const RankTrace& trace, const ThreadTrace& thread, const Selection& selection,
                         std::int64_t start_ns, std::vector<CallSum>& sums) {
    struct Open {
        std::uint32_t function;
        bool in_region, counted;
    };
    std::vector<Open> stack;
    std::vector<std::uint32_t> counted_open(sums.size());
    for (const TracedCall& call : thread.calls) {
        for (; stack.size() > call.depth; stack.pop_back()) counted_open[stack.back().function] -= stack.back().counted;
        const TracedFunction& function = trace.functions[call.function];
        const bool in_region = selection.region.empty() || (!stack.empty() && stack.back().in_region) ||
                               (function.kind == format::FunctionKind::region && function.name == selection.region);
        const std::int64_t time_ns = start_ns + call.start_ns;
        const bool counted = in_region && time_ns >= selection.from_ns && time_ns <= selection.to_ns;
        if (!stack.empty() && stack.back().counted) sums[stack.back().function].self_ns -= call.busy_ns;
        stack.push_back({call.function, in_region, counted});
        if (!counted) continue;
        CallSum& sum = sums[call.function];
        sum.calls += call.count;
        sum.self_ns += call.busy_ns;
        if (counted_open[call.function]++ == 0) sum.total_ns += call.busy_ns;
    }
}

std::vector<CallSum> sum_threads(const RankTrace& trace, const Selection& selection, std::int64_t start_ns) {
    std::vector<CallSum> sums(trace.functions.size());
    for (const ThreadTrace& thread : trace.threads) {
        if (selection.has_window()) {
            add_calls_in_window(trace, thread, selection, start_ns, sums);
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
    void add(const RankTrace& trace, const std::vector<CallSum>& sums, std::optional<std::uint32_t> rank) {
        for (std::size_t index = 0; index < sums.size(); ++index) {
            if (sums[index].calls == 0 && sums[index].total_ns == 0) continue;
            const TracedFunction& function = trace.functions[index];
            CallSum& sum = functions_[{rank, function.name, function.kind, function.library}];
            sum.calls += sums[index].calls;
            sum.total_ns += sums[index].total_ns;
            sum.self_ns += sums[index].self_ns;
            sum.max_rank_ns = std::max(sum.max_rank_ns, sums[index].total_ns);
            ++sum.ranks;
        }
        for (const PatchedLibrary& library : trace.libraries) {
            PatchedLibrary& kept = libraries_[library.path];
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
            const auto& [rank, name, kind, library] = key;
            totals.functions.push_back({{name, kind, library},
                                        rank,
                                        sum.calls,
                                        seconds(sum.total_ns),
                                        seconds(sum.self_ns),
                                        sum.ranks,
                                        seconds(sum.max_rank_ns)});
        }
        std::ranges::stable_sort(totals.functions, {},
                                 [](const FunctionCalls& row) { return std::pair(row.rank, -row.total_s); });
        for (const auto& [path, library] : libraries_) totals.libraries.push_back(library);
        totals.losses = losses_;
        return totals;
    }

private:
    std::map<std::tuple<std::optional<std::uint32_t>, std::string, format::FunctionKind, std::string>, CallSum>
        functions_;
    std::map<std::string, PatchedLibrary> libraries_;
    format::TraceLosses losses_;
};

}  // namespace

void TraceWarnings::add(const RankTrace& trace) {
    for (const auto* texts : {&trace.warnings, &trace.notes}) {
        for (const std::string& text : *texts) ranks_by_text_[text].push_back(trace.header.rank);
    }
}

void TraceWarnings::tell() const {
    std::vector<std::string> lines;
    lines.reserve(ranks_by_text_.size());
    for (const auto& [text, ranks] : ranks_by_text_)
        lines.push_back(fmt::format("{}: {}", describe_ranks(ranks), text));
    tell_some(lines, "warnings about the traces");
}

void require_traces(const Traces& traces) {
    if (!traces.empty()) return;
    throw base::Error(
        "this run has no traced calls; record it with --trace-mpi, --trace PATTERN or --trace-config FILE");
}

CallTotals total_calls(const Run& run, const Selection& selection, bool by_rank) {
    const Traces traces(run, selection);
    require_traces(traces);
    const TraceDetail detail = selection.has_window() ? TraceDetail::timeline : TraceDetail::totals;
    RunCallSums sums;
    TraceWarnings warnings;
    std::mutex mutex;
    for_each_index(run.files.size(), selection.jobs, "adding up calls", [&](std::size_t index, unsigned) {
        const RunFile& file = run.files[index];
        const RankTrace trace = traces.read(index, detail);
        const std::vector<CallSum> rank_sums = sum_threads(trace, selection, file.start_ns);
        const std::scoped_lock lock(mutex);
        warnings.add(trace);
        sums.add(trace, rank_sums, by_rank ? std::optional(file.rank) : std::nullopt);
    });
    warnings.tell();
    if (selection.has_window()) {
        base::tell(
            "with --from or --to these are the timeline's calls that begin there: a fold counts as a whole, and "
            "calls that the timeline left out do not count");
    }
    return sums.result();
}

}  // namespace mpisample::analysis

#include "model/calls/read_counts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "format/turn_meter.hpp"
#include "model/calls/tick_scale.hpp"

namespace mpisample::model {
namespace {

class PlaceNamer {
public:
    PlaceNamer(const format::Contents& contents, const format::TraceSummary& summary, const CodeNames& names)
        : contents_(contents), summary_(summary), names_(names), modules_(contents.modules.size()) {}

    /// The sites of a path and of its callers, in that order.
    CodePlaces operator()(format::CallPathId id) {
        CodePlaces places;
        for (const format::CallPath* path = nullptr; id != format::no_call_path; id = path->caller) {
            const std::optional<format::CallPath>& defined = summary_.paths[id];
            if (!defined) break;
            path = &*defined;
            const format::Frame site = path->site.value_or(format::Frame());
            if (!path->site) continue;
            std::optional<CodeNames::ModuleIndex>& module = modules_[site.module];
            if (!module) module = names_.find_module(contents_.modules[site.module]);
            const symbols::Chain& chain = names_.chain(*module, site.address);
            if (!chain.empty()) places.push_back(&chain);
        }
        return places;
    }

private:
    const format::Contents& contents_;
    const format::TraceSummary& summary_;
    const CodeNames& names_;
    std::vector<std::optional<CodeNames::ModuleIndex>> modules_;
};

template <typename Rows>
void add_rows(const Rows& more, Rows& rows) {
    for (const auto& [key, tallies] : more) rows[key] += tallies;
}

}  // namespace

std::uint32_t site_key_of(const format::TraceSummary& summary, format::CallPathId id) {
    const std::optional<format::CallPath>& path = summary.paths[id];
    return format::mpi::site_key((path ? path->site : std::nullopt).value_or(format::Frame()).address);
}

std::string site_text(const std::string& caller, const std::string& file, std::uint32_t line) {
    if (line == 0) return caller;
    const std::string_view name = base::base_name(file);
    // The name of a Python function already ends in its file, and so may that of one with namesakes.
    if (caller.ends_with(fmt::format(":{}", name)) || caller.ends_with(fmt::format("/{}", name)))
        return fmt::format("{}:{}", caller, line);
    if (caller.ends_with(fmt::format("({})", name)) || caller.ends_with(fmt::format("/{})", name)))
        return fmt::format("{}:{})", caller.substr(0, caller.size() - 1), line);
    return fmt::format("{} ({}:{})", caller, name, line);
}

RankCounts read_counts(format::Reader& reader, const RunFile& file, const Selection& selection,
                       const CodeNames& names) {
    const format::TraceSummary summary = format::read_trace_summary(reader);
    RankCounts rank;
    if (summary.clock.size() < 2) return rank;
    const TickScale scale(summary.clock);
    format::MpiCounts all;
    std::map<format::MpiCounts::SiteAndSize, std::set<format::CallPathId>> probes;
    for (const auto& [id, thread] : format::read_mpi_counts(reader, summary)) {
        if (!thread.library.empty()) rank.library = thread.library;
        if (!selection.takes(reader.contents().threads[id])) continue;
        add_rows(thread.calls, all.calls);
        add_rows(thread.peers, rank.peers);
        add_rows(thread.sent_sizes, rank.sent_sizes);
        for (const auto& [key, passed] : thread.probes) probes[key.first].insert(passed);
        rank.uncounted += thread.uncounted;
        rank.until_ns = std::max(rank.until_ns, file.start_ns + scale.time_ns(thread.now_ticks));
    }
    PlaceNamer places_of(reader.contents(), summary, names);
    for (auto [key, tallies] : all.calls) {
        std::uint64_t& time = tallies.of(format::CallField::time);
        time = static_cast<std::uint64_t>(scale.duration_ns(time));
        CountedCalls& calls = rank.calls.emplace_back(
            CountedCalls{summary.paths[key.first].value_or(format::CallPath()).name, places_of(key.first),
                         site_key_of(summary, key.first), key.second, tallies});
        for (const format::CallPathId passed : probes[key])
            std::ranges::reverse(calls.probes.emplace_back(places_of(passed)));
    }
    return rank;
}

}  // namespace mpisample::model

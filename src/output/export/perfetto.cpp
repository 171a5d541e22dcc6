// The Trace Event Format, one of those that Perfetto reads. A rank is a process there, and a track a thread.

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/report/shown_profile.hpp"
#include "base/error.hpp"
#include "format/mpi_events.hpp"
#include "output/export/exports.hpp"
#include "output/export/rank_output.hpp"
#include "output/folded.hpp"

namespace mpisample::output {
namespace {

/// Some releases of Perfetto drop a slice that is nested deeper than this, and then take its end for that of another.
constexpr std::size_t most_slice_levels = 255;

/// Writes the events of one rank, each after a comma.
class TrackEvents {
public:
    TrackEvents(const model::Profile& profile, std::size_t index, const RankWrite& write)
        : pid_(index + 1), pids_(profile.ranks.size()), write_(write) {
        describe("process_name", 0, R"("name":)" + json_string(rank_title(profile.ranks[index])));
        describe("process_sort_index", 0, fmt::format(R"("sort_index":{})", index));
    }

    /// Perfetto needs each track's tid to differ from all pids, and from the tids of other processes.
    std::size_t add_track(const std::string& title) {
        const std::size_t track = pid_ + ++tracks_ * pids_;
        describe("thread_name", track, R"("name":)" + json_string(title));
        return track;
    }

    /// Slices are written as begin and end events, not as complete ones, which keeps the nesting of those that span the
    /// same time.
    void begin(std::size_t track, std::string_view json_name, std::int64_t time_ns, std::string_view arguments = {}) {
        write_(
            fmt::format(",\n"
                        R"({{"ph":"B","pid":{},"tid":{},"ts":{},"name":{}{}}})",
                        pid_, track, microseconds(time_ns), json_name, arguments));
    }

    void end(std::size_t track, std::int64_t time_ns) {
        write_(
            fmt::format(",\n"
                        R"({{"ph":"E","pid":{},"tid":{},"ts":{}}})",
                        pid_, track, microseconds(time_ns)));
    }

private:
    static std::string microseconds(std::int64_t ns) { return fmt::format("{:.3f}", static_cast<double>(ns) / 1000); }

    void describe(const char* what, std::size_t track, const std::string& argument) {
        write_(
            fmt::format(",\n"
                        R"({{"ph":"M","pid":{},"tid":{},"name":"{}","args":{{{}}}}})",
                        pid_, track, what, argument));
    }

    std::size_t pid_, pids_;
    std::size_t tracks_ = 0;
    const RankWrite& write_;
};

/// Turns a thread's samples into nested slices: a frame's slice lasts while the samples have that frame.
class SampledTrack {
public:
    SampledTrack(TrackEvents& events, const std::string& title, std::span<const std::string> json_names,
                 std::int64_t period_ns)
        : events_(events), track_(events.add_track(title)), names_(json_names), period_ns_(period_ns) {}

    /// Samples keep their lengths: one that overlaps the one before it starts where that ends.
    void add(const model::TimedCount& sample, const std::vector<std::uint32_t>& frames) {
        if (sample.begin_ns > end_ns_ + 2 * period_ns_) close();
        const std::int64_t begin_ns = open_.empty() ? std::max(end_ns_, sample.begin_ns) : end_ns_;
        close(std::ranges::mismatch(open_, frames).in1 - open_.begin());
        while (open_.size() < frames.size()) {
            open_.push_back(frames[open_.size()]);
            events_.begin(track_, names_[open_.back()], begin_ns);
        }
        end_ns_ = std::max(sample.end_ns, begin_ns + sample.end_ns - sample.begin_ns);
    }

    void close(std::size_t kept_depth = 0) {
        for (; open_.size() > kept_depth; open_.pop_back()) events_.end(track_, end_ns_);
    }

private:
    TrackEvents& events_;
    std::size_t track_;
    std::span<const std::string> names_;
    std::int64_t period_ns_;
    std::int64_t end_ns_ = 0;
    std::vector<std::uint32_t> open_;
};

struct SliceNames {
    explicit SliceNames(const model::StackTree& tree) {
        for (const auto& frame : tree.frames) {
            frames.push_back(json_string(frame.line == 0 ? frame.name : folded_name(frame)));
        }
        frames.push_back(json_string("[frames left out]"));
        for (const auto& state : analysis::state_names) states.push_back(json_string(state.label));
    }

    /// A stack that is too deep keeps its outer and inner frames, and one placeholder replaces the middle.
    std::vector<std::uint32_t> within_depth(std::vector<std::uint32_t> stack) const {
        constexpr std::ptrdiff_t inner_frames = 64, outer_frames = most_slice_levels - inner_frames - 1;
        if (stack.size() <= most_slice_levels) return stack;
        stack.erase(stack.begin() + outer_frames + 1, stack.end() - inner_frames);
        stack[outer_frames] = static_cast<std::uint32_t>(frames.size() - 1);
        return stack;
    }

    std::vector<std::string> frames, states;
};

void write_sampled_tracks(const analysis::ShownProfile& shown, const SliceNames& names, model::RankReader& rank,
                          TrackEvents& events) {
    const auto period_ns = static_cast<std::int64_t>(shown.profile().run.header.period);
    SampledTrack states(events, "state", names.states, period_ns);
    std::map<format::ThreadId, SampledTrack> threads;
    shown.read_timeline(rank, [&](const model::TimedCount& sample, std::optional<analysis::State> state) {
        if (state) states.add(sample, {static_cast<std::uint32_t>(*state)});
        if (!threads.contains(sample.thread)) {
            if (!shown.show(sample)) return;
            const std::string title = thread_title(rank.contents().threads[sample.thread]);
            threads.try_emplace(sample.thread, events, title + ", sampled", names.frames, period_ns);
        }
        threads.at(sample.thread).add(sample, names.within_depth(shown.frames(sample)));
    });
    states.close();
    for (auto& [thread, track] : threads) track.close();
}

std::string call_arguments(const model::RankTrace& trace, const model::ThreadTrace& thread,
                           const model::TracedCall& call) {
    std::string arguments;
    const auto add = [&](const char* key, const std::string& json) {
        arguments += fmt::format(R"({}"{}":{})", arguments.empty() ? R"(,"args":{)" : ",", key, json);
    };
    if (call.count > 1) add("calls", std::to_string(call.count));
    if (call.count > 1) add("busy_ns", std::to_string(call.busy_ns));
    if (call.unfinished) add("unfinished", "true");
    if (call.site != model::TracedCall::no_site) add("called_from", json_string(trace.sites[call.site]));
    if (const auto text = format::mpi::describe(thread.payload(call)); !text.empty()) add("mpi", json_string(text));
    return arguments.empty() ? "" : arguments + '}';
}

void write_traced_tracks(const model::RankTrace& trace, const model::Selection& selection, TrackEvents& events) {
    std::vector<std::string> names;
    names.reserve(trace.functions.size());
    const std::string deeper_calls = json_string("[deeper calls]");
    for (const auto& function : trace.functions) names.push_back(json_string(function.name));
    for (const model::ThreadTrace& thread : trace.threads) {
        const std::size_t track = events.add_track(thread_title(thread.thread) + ", traced");
        std::vector<std::int64_t> ends;
        const auto close = [&](std::size_t kept_depth) {
            for (; ends.size() > kept_depth; ends.pop_back()) events.end(track, ends.back());
        };
        for (const model::TracedCall& call : thread.calls) {
            close(call.depth);
            if (call.hidden || ends.size() == most_slice_levels) continue;
            const bool is_last_level = ends.size() + 1 == most_slice_levels;
            events.begin(track, is_last_level ? deeper_calls : names[call.function], selection.clamp(call.start_ns),
                         is_last_level ? "" : call_arguments(trace, thread, call));
            ends.push_back(selection.clamp(call.end_ns));
        }
        close(0);
    }
}

}  // namespace

void export_perfetto(const analysis::ShownProfile& shown, const std::string& path) {
    const model::Profile& profile = shown.profile();
    const bool is_time = profile.run.header.event_is_time;
    if (!is_time && !profile.has_calls) {
        throw base::Error("a timeline needs samples of time; export to pprof or speedscope, or record without --event");
    }
    const SliceNames names(shown.tree());
    OutputFile file(path);
    file.write(R"({"displayTimeUnit":"ms","traceEvents":[)"
               "\n"
               R"({"ph":"M","pid":1,"tid":0,"name":"process_labels","args":{"labels":"mpisample"}})");
    write_ranks(profile, file, [&](std::size_t index, model::RankReader& reader, const RankWrite& write) {
        TrackEvents events(profile, index, write);
        if (is_time) write_sampled_tracks(shown, names, reader, events);
        write_traced_tracks(reader.trace(model::TraceDetail::chosen), profile.selection, events);
    });
    file.write("]}\n");
    file.commit();
}

}  // namespace mpisample::output

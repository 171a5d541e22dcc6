// https://www.speedscope.app/file-format-schema.json

#include <fmt/format.h>

#include <map>

#include "analysis/report/shown_profile.hpp"
#include "output/export/exports.hpp"
#include "output/export/rank_output.hpp"
#include "output/report/summary_parts.hpp"

namespace mpisample::output {
namespace {

/// Each thread's samples in order. Consecutive samples with the same stack are merged.
std::map<format::ThreadId, std::vector<model::Count>> samples_by_thread(const analysis::ShownProfile& shown,
                                                                        model::RankReader& rank) {
    std::map<format::ThreadId, std::vector<model::Count>> threads;
    rank.read_timeline([&](std::span<const model::TimedCount> samples) {
        for (const model::Count& sample : samples) {
            if (!shown.show(sample)) continue;
            auto& counts = threads[sample.thread];
            if (!counts.empty() && counts.back().stack == sample.stack && counts.back().kind == sample.kind) {
                counts.back().weight += sample.weight;
            } else {
                counts.push_back(sample);
            }
        }
    });
    return threads;
}

void write_sampled_profile(const analysis::ShownProfile& shown, const std::string& name,
                           const std::vector<model::Count>& counts, const RankWrite& write) {
    const format::Header& header = shown.profile().run.header;
    write(fmt::format(R"({{"type":"sampled","name":{},"unit":"{}","samples":[)", json_string(name),
                      header.event_is_time ? "nanoseconds" : "none"));
    std::string weights;
    std::uint64_t total = 0;
    for (const model::Count& count : counts) {
        std::string stack = weights.empty() ? "[" : ",[";
        for (const model::FrameId frame : shown.frames(count)) stack += std::to_string(frame) + ',';
        stack.back() = ']';
        write(stack);
        weights += (weights.empty() ? "" : ",") + std::to_string(count.weight * header.period);
        total += count.weight * header.period;
    }
    write(fmt::format(R"(],"weights":[{}],"startValue":0,"endValue":{}}})", weights, total));
}

void write_shared_frames(const model::StackTree& tree, OutputFile& file) {
    const char* separator = "";
    for (const model::Frame& frame : tree.frames) {
        const std::string place =
            frame.file.empty() ? "" : fmt::format(R"(,"file":{},"line":{})", json_string(frame.file), frame.line);
        file.write(
            fmt::format(R"({}{{"name":{}{}}})", std::exchange(separator, ",\n"), json_string(frame.name), place));
    }
}

}  // namespace

void export_speedscope(const analysis::ShownProfile& shown, const std::string& path) {
    const model::Profile& profile = shown.profile();
    OutputFile file(path);
    file.write(fmt::format(R"({{"$schema":"https://www.speedscope.app/file-format-schema.json","exporter":"mpisample",)"
                           R"("name":{},"shared":{{"frames":[)",
                           json_string(command_of(profile))));
    write_shared_frames(shown.tree(), file);
    file.write("]},\"profiles\":[\n");
    write_ranks(profile, file, [&](std::size_t index, model::RankReader& rank, const RankWrite& write) {
        // A rank without samples gets an empty profile, so every rank but the first starts with a comma.
        const std::string title = rank_title(profile.ranks[index]);
        const auto threads = samples_by_thread(shown, rank);
        if (index > 0) write(",\n");
        if (threads.empty()) write_sampled_profile(shown, title, {}, write);
        for (const auto& [thread, counts] : threads) {
            if (thread != threads.begin()->first) write(",\n");
            write_sampled_profile(shown, title + ", " + thread_title(rank.contents().threads[thread]), counts, write);
        }
    });
    file.write("]}\n");
    file.commit();
}

}  // namespace mpisample::output

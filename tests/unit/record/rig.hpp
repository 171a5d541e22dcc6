#pragma once

// One thread's way from the agent's call tree, through the wrapper and the file, to the reader, on a made-up clock.

#include <map>
#include <vector>

#include "agent/tracing/call_tree.hpp"
#include "format/reader.hpp"
#include "log_rig.hpp"
#include "model/calls/nesting.hpp"
#include "record/calls/thread_collector.hpp"

namespace mpisample::test {

using agent::tracing::CallTree;
namespace shared = channel::shared;

struct ReadBack {
    format::TraceSummary summary;
    std::vector<model::TracedCall> calls;  ///< With the path for the function, and ticks for nanoseconds.
    std::vector<std::uint8_t> payloads;

    const format::ThreadProgress& progress() const { return summary.threads.at(0); }
    const format::CallPath& path(format::CallPathId id) const {
        return summary.paths.at(id).value();
    }  // NOLINT: throws

    /// The functions of the timeline, with `xN` for folds and a dot for each level.
    std::string outline() const {
        std::string text;
        for (const model::TracedCall& call : calls) {
            text += (text.empty() ? "" : " ") + std::string(call.depth, '.');
            text += static_cast<char>(path(call.function).entry.address);
            if (call.count != 1) text += "x" + std::to_string(call.count);
        }
        return text;
    }

    format::PathCounts sum_for(std::uint64_t function) const {
        format::PathCounts sum;
        for (const format::PathCounts& counts : progress().counts) {
            if (path(counts.path).entry.address != function) continue;
            sum = {0, sum.calls + counts.calls, sum.total_ticks + counts.total_ticks,
                   sum.self_ticks + counts.self_ticks};
        }
        return sum;
    }
};

class Rig : private LogRig {
public:
    static constexpr shared::Limits usual_limits{0, 1000, 10'000, shared::max_depth};

    explicit Rig(const shared::Limits& limits = usual_limits)
        : tree(calls_, 1, {calls_, limits, [](const shared::ThreadCalls&) { return false; }}, nullptr) {
        log.writer().add_thread({});
    }

    CallTree::Token enter(std::uint64_t function) { return tree.enter(function, 0, now += 10); }
    void leave(CallTree::Token call) {
        if (tree.is_open(call)) tree.leave(call, now += 10);
    }

    /// Each letter is a call, and parentheses hold the callees of the letter before them.
    void run(std::string_view calls, int times = 1) {
        std::vector<CallTree::Token> open;
        for (; times > 0; --times) {
            for (std::size_t at = 0; at < calls.size(); ++at) {
                if (calls[at] == '(') continue;
                if (calls[at] != ')') open.push_back(enter(calls[at]));
                if (calls.substr(at + 1).starts_with('(')) continue;
                leave(open.back());
                open.pop_back();
            }
        }
    }

    void drain() { collector_.drain(false, full); }

    ReadBack read_back() {
        collector_.drain(true, full);
        collector_.flush(now += 10);
        const std::vector<std::uint8_t> bytes = log.writer().finish({});
        format::Reader reader(bytes);
        ReadBack result{format::read_trace_summary(reader), {}, {}};
        format::read_trace_timelines(reader, result.summary, [&](format::ThreadId, const format::TimelineEntry& entry) {
            model::TracedCall& call = result.calls.emplace_back();
            call.start_ns = entry.start_ticks;
            call.end_ns = entry.end_ticks;
            call.busy_ns = entry.busy_ticks;
            call.count = entry.count;
            call.function = entry.path;
            call.depth = entry.depth;
            call.hidden = entry.hidden;
            result.payloads.insert(result.payloads.end(), entry.payload.begin(), entry.payload.end());
        });
        model::nest_calls(result.calls);
        return result;
    }

private:
    base::Mapping map_calls() const { return memory.map(channel::calls_part(memory.slot_count(), 0)); }

    base::Mapping agents_mapping_ = map_calls();
    shared::ThreadCalls& calls_ = *reinterpret_cast<shared::ThreadCalls*>(agents_mapping_.bytes().data());
    std::unique_ptr<shared::Names> names_ = std::make_unique<shared::Names>();
    record::calls::PathTable paths_{*names_, modules, log, 0};
    record::calls::ThreadCollector collector_{map_calls(), 0, log, paths_, budget};

public:
    record::calls::TimelineBudget budget{UINT64_MAX};
    CallTree tree;
    std::uint64_t now = 0;
    bool full = false;
};

}  // namespace mpisample::test

#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "record/calls/path_table.hpp"
#include "record/calls/timeline_budget.hpp"
#include "record/extension.hpp"

namespace mpisample::tracer {

/// Copies one thread's slot into the file.
class ThreadCollector {
public:
    ThreadCollector(shared::Slot& slot, format::ThreadId thread, PathTable& paths, TimelineBudget& budget)
        : slot_(slot), thread_(thread), paths_(paths), budget_(budget), batch_(thread) {}

    /// Takes the cells that are final, which with `ended` all are. Gives their number.
    std::uint64_t drain(record::Recording& recording, bool ended);

    /// Writes the entries that were drained, and then the counts and open calls.
    void flush(record::Recording& recording, std::uint64_t now_ticks);

private:
    using Payload = std::span<const std::uint8_t>;

    void define_new_nodes(record::Recording& recording);
    bool is_whole_payload_of(const shared::Cell& next, std::uint16_t depth) const;
    void gather_payload(std::uint16_t depth, Payload piece);
    void take_gathered_call(record::Recording& recording, const shared::Cell& cell);
    void take_call(record::Recording& recording, const shared::Cell& cell, Payload payload);
    void write_batch(record::Recording& recording);
    void note_drop(std::uint64_t ticks);
    void add_tree_counts(format::ThreadProgress& progress);
    void add_untimed_counts(record::Recording& recording, format::ThreadProgress& progress);
    void add_open_calls(format::ThreadProgress& progress) const;

    shared::Slot& slot_;
    format::ThreadId thread_;
    PathTable& paths_;
    TimelineBudget& budget_;
    format::TimelineBatch batch_;
    std::uint64_t position_ = 0;
    std::vector<format::PathCounts> written_{1};              ///< By node: its path, and the counts so far.
    std::map<std::uint64_t, std::uint64_t> written_untimed_;  ///< By function.
    std::vector<std::vector<std::uint8_t>> payloads_;         ///< By depth, until the call's own cell comes.
    std::uint64_t last_end_in_budget_ = 0;
    bool is_full_ = false;
    std::uint64_t dropped_at_limit_ = 0;
    std::uint64_t first_drop_ticks_ = 0;
};

}  // namespace mpisample::tracer

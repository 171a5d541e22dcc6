#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "record/calls/count_collector.hpp"
#include "record/calls/timeline_budget.hpp"

namespace mpisample::record::calls {

/// Copies one thread's calls from the channel into the file.
class ThreadCollector {
public:
    /// `memory` holds a channel::shared::ThreadCalls.
    ThreadCollector(base::Mapping memory, format::ThreadId thread, record::SampleLog& log, PathTable& paths,
                    TimelineBudget& budget)
        : memory_(std::move(memory)),
          slot_(*reinterpret_cast<channel::shared::ThreadCalls*>(memory_.bytes().data())),
          thread_(thread),
          log_(log),
          paths_(paths),
          budget_(budget),
          batch_(thread),
          counts_(slot_.mpi_counts, paths) {}

    /// Reads the published cells, or all cells if the thread has `ended`, and returns their number. With `only_count`,
    /// or once the file is full, they are counted as dropped instead of going into the timeline.
    std::uint64_t drain(bool ended, bool only_count);

    /// Writes the entries that were drained, and then the counts and open calls.
    void flush(std::uint64_t now_ticks);

    /// Writes the counts of MPI calls by site and by peer, with the MPI's name. False if there is nothing new.
    bool flush_mpi_counts(std::uint64_t now_ticks, std::string library);

    /// Writes only the timeline entries. Returns false if there have been none since the last call.
    bool flush_timeline();

    format::ThreadId thread() const { return thread_; }
    const channel::shared::CallStatus& call_status() const { return slot_.call_status; }

    /// format::no_call_path for a node that does not exist.
    format::CallPathId path_of(std::uint32_t node);

private:
    using Payload = std::span<const std::uint8_t>;

    void release_read_pages();
    void define_new_nodes();
    bool is_whole_payload_of(const channel::shared::Cell& next, std::uint16_t depth) const;
    void gather_payload(std::uint16_t depth, Payload piece);
    void take_gathered_call(const channel::shared::Cell& cell);
    void take_call(const channel::shared::Cell& cell, Payload payload);
    void write_batch();
    void note_drop(std::uint64_t ticks);
    void add_tree_counts(format::ThreadProgress& progress);
    void add_untimed_counts(format::ThreadProgress& progress);
    void add_open_calls(format::ThreadProgress& progress) const;

    base::Mapping memory_;
    channel::shared::ThreadCalls& slot_;
    format::ThreadId thread_;
    record::SampleLog& log_;
    PathTable& paths_;
    TimelineBudget& budget_;
    format::TimelineBatch batch_;
    CountCollector counts_;
    std::uint64_t position_ = 0;
    std::vector<format::PathCounts> written_{1};  ///< Indexed by node: its path, and the counts written so far.
    std::map<std::uint64_t, std::uint64_t> written_untimed_;  ///< By function.
    std::vector<std::vector<std::uint8_t>> payloads_;  ///< Indexed by depth. Pieces wait here for their call's cell.
    std::uint64_t last_end_in_budget_ = 0;
    bool is_full_ = false;
    bool has_new_entries_ = false;
    std::uint64_t dropped_at_limit_ = 0;
    std::uint64_t first_drop_ticks_ = 0;
};

}  // namespace mpisample::record::calls

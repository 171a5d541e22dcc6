#pragma once

#include <map>
#include <set>

#include "base/clock.hpp"
#include "format/writer.hpp"
#include "record/sampling/module_catalog.hpp"
#include "record/sampling/outside_walker.hpp"
#include "record/sampling/task.hpp"
#include "record/storage/code_keeper.hpp"
#include "record/storage/name_keeper.hpp"
#include "record/storage/storage.hpp"
#include "record/storage/tail_calls.hpp"

namespace mpisample::record {

/// Writes the engines' stacks, samples and metrics to the rank's file, within the limits of time and size that apply.
class SampleLog {
public:
    /// Times are those of CLOCK_MONOTONIC, here and in all calls.
    struct Bounds {
        std::int64_t begin_ns = 0, end_ns = 0;
        bool is_delayed = false;
        std::uint64_t max_size = 0;
        std::uint64_t keep_binaries = 0;
    };

    SampleLog(const format::Header& header, Bounds bounds, ModuleCatalog& catalog, Storage& storage);

    const Bounds& bounds() const { return bounds_; }
    format::Writer& writer() { return writer_; }

    /// Call it after adding about this many bytes to writer() directly. It may flush.
    void spend(std::uint64_t bytes);

    /// While this holds, traced calls are only counted.
    bool is_full() const { return loses_samples() || room_ >= Room::no_traced_timelines; }

    /// See format::mark_as_traced().
    void mark_as_traced();
    bool is_traced() const { return is_traced_; }

    format::ThreadId thread_of(Task& task);
    void end_thread(Task& task, std::int64_t time_ns);
    format::Frame frame_of(base::PackedFrame frame);

    /// For an address that enters the file other than through frame_of() or stack_of(), so that it can be symbolised.
    void keep_name_of(format::Frame frame) { names_.add_frame(frame); }

    /// Interns a stack. `kernel_frames` has the innermost first. Returns empty_stack for a sample that would not be
    /// kept.
    format::StackId stack_of(Task& task, std::int64_t time_ns, Stack stack,
                             std::span<const std::uint64_t> kernel_frames = {});

    /// An estimate of the CPU time that recording all stacks so far has cost. See unwind::DepthBudget.
    std::int64_t stack_cost_ns() const { return stack_cost_ns_; }

    void add(Task& task, std::int64_t time_ns, format::SampleKind kind, std::uint64_t weight, const Place& place = {});

    bool keeps_metrics_at(std::int64_t time_ns) const;
    format::MetricId add_metric(const format::Metric& metric);

    /// Charges a counter's increase to the place where it was read.
    void add_metric_sample(Task& task, std::int64_t time_ns, format::MetricId metric, std::uint64_t increase,
                           const Place& place);

    /// A value of a metric of the whole rank: a level such as memory, or a running total.
    void add_metric_value(std::int64_t time_ns, format::MetricId metric, std::uint64_t value);

    /// A sink for a Ledger's samples. It drops those from while the recording was paused.
    SpanWriter::Sink sink_for(Task& task);

    /// Both store a message in the file, for its readers. A warning is also printed at the next flush, once for the
    /// run.
    void warn(const std::string& text);
    void note(const std::string& text);

    /// A sample has been taken at this rate. The file gets each rate once.
    void note_rate(format::Rate rate);

    void flush(std::int64_t now_ns);
    void finish(format::Ending ending);

private:
    /// While this holds, samples are only counted, as lost.
    bool loses_samples() const { return reached_max_size_ || room_ == Room::none || storage_.is_backed_up(); }

    void add_hot_code();
    void note_tail_call(base::PackedFrame caller, base::PackedFrame callee);
    void follow_room();
    void write_sample(const format::Sample& sample, const channel::ThreadContext& context);
    format::ModuleId module_id(KnownModule& module);
    base::PackedFrame with_generated_name(Process& process, base::PackedFrame frame);
    format::StackId extend(format::StackId caller, format::Frame frame);
    std::int64_t file_time(std::int64_t time_ns) const;
    void write(std::vector<std::uint8_t> bytes);
    void add_left_out(std::int64_t time_ns);

    format::Writer writer_;
    Bounds bounds_;
    std::int64_t period_ns_;
    std::int64_t real_start_ns_ = base::clock_ns(CLOCK_REALTIME);
    ModuleCatalog& catalog_;
    Storage& storage_;
    NameKeeper names_;
    std::optional<CodeKeeper> code_;
    TailCalls tail_calls_{catalog_};
    std::set<std::string> notes_;
    std::set<format::Rate> rates_;
    std::vector<std::string> unannounced_;

    std::uint64_t written_bytes_ = 0;
    std::uint64_t estimated_bytes_ = 0;  ///< An upper estimate of what the next flush will write.
    format::StackId newest_stack_ = format::empty_stack;
    std::int64_t stack_cost_ns_ = 0;
    std::optional<format::ThreadId> late_threads_;  ///< Shared by all threads that appear after --max-size.
    bool reached_max_size_ = false;
    bool is_traced_ = false;
    Room room_ = Room::all;  ///< As of the last flush.
    std::map<std::pair<format::ThreadId, format::SampleKind>, std::uint64_t> left_out_;
};

}  // namespace mpisample::record

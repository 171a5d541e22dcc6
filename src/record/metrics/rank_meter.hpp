#pragma once

#include <map>
#include <optional>

#include "record/metrics/file_calls.hpp"
#include "record/metrics/process_meter.hpp"

namespace mpisample::record {

/// Records metrics of the rank over time: its memory, the bytes that it reads and writes, and its threads' CPU
/// affinity.
class RankMeter {
public:
    RankMeter(TaskTable& tasks, SampleLog& log, FileCalls& files);

    /// Call it once in each round. It reads less often as the run grows longer, but always before a flush, which may be
    /// the last if the job is killed.
    void poll(std::int64_t now_ns, bool before_flush);

    /// `peak_bytes` is the kernel's figure for a program that has ended, or 0.
    void finish(std::int64_t end_ns, std::uint64_t peak_bytes);

private:
    /// A metric that is defined in the file only when it gets its first value.
    struct Series {
        format::Metric metric;
        std::optional<format::MetricId> id{};
        std::uint64_t last = 0;
    };

    /// Bytes read or written. /proc/PID/io also counts sockets and pipes, so each increase is scaled by the share of
    /// the samples in such calls that were on files.
    struct Traffic {
        Series series;
        std::uint64_t counted = 0;
        double on_files = 0, file_share = 1;
        std::optional<std::int64_t> unwritten_ns{};  ///< The time of the last reading, if it was not written.
        bool has_moved = false;                      ///< The total changed between the last two readings.
    };

    void read_processes(std::int64_t now_ns, bool is_last);
    void follow(Traffic& traffic, std::uint64_t counted, FileCalls::Tally tally, std::int64_t now_ns, bool is_last);
    void raise_peak(std::int64_t now_ns, std::uint64_t marked_bytes);
    void read_placement(std::int64_t now_ns);
    void write(Series& series, std::int64_t time_ns, std::uint64_t value);
    Series& level(std::string_view name, std::string_view unit);

    TaskTable& tasks_;
    SampleLog& log_;
    FileCalls& files_;
    std::int64_t next_poll_ns_ = 0;
    ProcessMeter processes_;
    std::map<std::string, Series, std::less<>> levels_;
    Traffic read_, written_;
    Series regions_;
    std::uint64_t peak_bytes_ = 0;

    struct Placement {
        std::int64_t cpu_ns = 0;
        std::vector<unsigned long> mask;
    };
    std::map<format::ThreadId, Placement> placements_;
};

}  // namespace mpisample::record

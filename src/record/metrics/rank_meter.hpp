#pragma once

#include <map>
#include <optional>

#include "record/metrics/file_calls.hpp"
#include "record/metrics/process_meter.hpp"

namespace mpisample::record {

/// Follows the rank's memory, the bytes that it reads and writes, and the CPUs that its threads may use.
class RankMeter {
public:
    RankMeter(TaskTable& tasks, SampleLog& log, FileCalls& files);

    /// Once in a round. It reads less often as the run grows long, and always before a flush, which a kill may follow.
    void look(std::int64_t now_ns, bool before_flush);

    /// `peak_bytes` is the kernel's figure for a program that has ended, or 0.
    void finish(std::int64_t end_ns, std::uint64_t peak_bytes);

private:
    /// A metric that is defined at its first value.
    struct Series {
        format::Metric metric;
        std::optional<format::MetricId> id{};
        std::uint64_t last = 0;
    };

    /// The kernel counts the bytes of sockets and pipes too. Samples tell which part was the files'.
    struct Traffic {
        Series series;
        std::uint64_t counted = 0;
        double on_files = 0, file_share = 1;
        std::optional<std::int64_t> unwritten_ns{};  ///< The last look, if its total was not written.
        bool has_moved = false;                      ///< Between the last two looks.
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
    std::int64_t next_look_ns_ = 0;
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

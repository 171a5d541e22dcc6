#pragma once

// A run, merged and named. A Profile holds each distinct stack once, with totals over all ranks.
// What belongs to one rank is read again when it is wanted, so memory does not grow with ranks or samples.
//
// A *label* is a frame that has a name but no code address, such as a Python function. The *window* here is the time
// between --from and --to. principals.hpp defines a rank's principal processes, and run.hpp the run's clock.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "format/kept_code.hpp"
#include "format/reader.hpp"
#include "model/calls/counted_calls.hpp"
#include "model/calls/trace.hpp"
#include "model/calls/turns.hpp"
#include "model/run.hpp"
#include "model/selection.hpp"
#include "runtimes/libraries.hpp"

namespace mpisample::model {

using FrameId = std::uint32_t;
using StackId = std::uint32_t;
using format::SampleKind;

/// The stack without frames, from which all others grow.
constexpr StackId root_stack = 0;

enum class FrameKind : std::uint8_t {
    code,
    program,    ///< The outermost frame of every stack.
    truncated,  ///< `[truncated: reason]`, right after the program.
    python,     ///< `py::Mesh.order:mesh.py`. This and the following are labels, which have no code in a file.
    generated,  ///< Named by the program that generated it.
    state,      ///< What the thread is in, such as `[OpenMP idle]`.
};

struct Frame {
    std::string name;  ///< Any bytes, without `_[i]`, `_[j]`, `_[k]` and `_[t]`.
    FrameKind kind = FrameKind::code;
    symbols::NameKind name_kind = symbols::NameKind::symbol;
    bool inlined = false;
    bool kernel = false;
    std::string module;  ///< The module's path.
    std::string file;    ///< With `line`, only if Selection::symbols.lines is set. Each line is then its own frame.
    std::uint32_t line = 0;
    bool openmp_region = false;  ///< The function into which a compiler has turned a parallel region.
    bool in_openmp_runtime = false;

    /// It was missing after a tail call, and was recovered from its caller's call instruction.
    bool restored = false;

    /// The kind of library that the frame lies in.
    runtimes::LibraryKind library() const;

    bool is_marker() const { return kind == FrameKind::program || kind == FrameKind::truncated; }
    bool is_label() const { return kind >= FrameKind::python; }

    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the 0 of a defaulted comparison for a pointer.
    friend auto operator<=>(const Frame&, const Frame&) = default;
};

struct StackNode {
    StackId caller = root_stack;  ///< Less than the node's own id, so one rising loop can classify all stacks.
    FrameId frame = 0;            ///< Means nothing in root_stack.
};

struct StackTree {
    std::vector<Frame> frames;
    std::vector<StackNode> stacks;

    /// Outermost first.
    std::vector<FrameId> frames_of(StackId stack) const;
};

/// The pseudo-frames that are shown below a stack for time of this kind, such as `[blocked]`.
std::span<const std::string_view> kind_frames(SampleKind kind);

/// Time under one stack. Ranks, window, region and `--threads main` have been applied, but not `--time`: every kind
/// is here, and Selection::counts() says which the user asked for.
struct Count {
    StackId stack = root_stack;
    format::ThreadId thread = 0;  ///< In the rank's file; 0 in totals over ranks.
    SampleKind kind = SampleKind::running;
    bool main_thread = false;  ///< The first thread of any process.
    bool principal = false;    ///< Any thread of one of the rank's principal processes.
    std::uint64_t weight = 0;  ///< In periods of Run::header.
};

/// A Count with its place on the run's clock, cut to the window. For events other than time, begin equals end.
struct TimedCount : Count {
    std::int64_t begin_ns = 0;
    std::int64_t end_ns = 0;
    format::Context context{};  ///< Valid only while its batch is being visited.
};

/// One sample file. Times are on the run's clock.
struct Rank : RunFile {
    std::int64_t end_ns = 0;  ///< How far the recording has come.

    /// The process with the most samples inside MPI, or else with the most CPU time: the real program, and not the
    /// script that started it and waits.
    std::uint32_t principal_pid = 0;
    std::int64_t elapsed_ns = 0;                  ///< The lives of the principal processes, within the window.
    std::optional<format::Ending> ending;         ///< As in the file.
    std::optional<std::uint64_t> cache_offset{};  ///< In Profile::file_cache.

    /// By thread id: those of `principal_pid`, and of the MPI programs that ran before and after it.
    std::vector<bool> principal_threads{};

    std::vector<format::Rate> rates{};   ///< As in the file.
    std::int64_t delivery_delay_ns = 0;  ///< How far `end_ns` may lag behind a running rank, beyond the last flush.

    bool has_failed() const { return ending && (ending->exit_code > 0 || ending->signal != 0); }
};

/// One rank's samples, calls and metrics: as the selection chooses them, named, and on the run's clock.
class RankReader {
public:
    virtual ~RankReader() = default;

    /// The rank's threads, regions and metrics. Their ids are the file's own.
    virtual const format::Contents& contents() = 0;

    /// The hot functions whose instructions the rank has kept.
    virtual void read_kept_code(const std::function<void(const format::KeptCode&)>& visit) = 0;

    /// Each combination of stack, thread and kind once.
    virtual std::vector<Count> counts() = 0;

    /// In batches. One thread's samples are nearly in order of time. Long runs of different threads' samples alternate.
    virtual void read_timeline(const std::function<void(std::span<const TimedCount>)>& visit) = 0;

    /// trace() and read_calls() need a profile that was loaded with LoadOptions::calls. trace() holds the nested
    /// timelines in memory.
    virtual RankTrace trace(TraceDetail detail) = 0;

    /// Streams the calls instead of holding them. Each thread's calls, chosen or not, are visited in the order of their
    /// return, with their recorded depths and spans. The result has the totals.
    virtual RankTrace read_calls(const CallVisitor& visit) = 0;

    /// The turns that were kept, whatever the selection. If there are more than `most`, they are thinned out.
    virtual RankTurns turns(std::size_t most) = 0;

    /// mpi_counts() needs a profile that was loaded with LoadOptions::calls.
    virtual RankCounts mpi_counts() = 0;
    virtual MessageFlow message_flow() = 0;

    /// In order of time, whatever the selection.
    virtual std::vector<Standstill> standstills() = 0;

    /// The readings of a metric of kind level or total, within the window and in order of time. None if the rank lacks
    /// it.
    virtual std::vector<format::MetricValue> metric_values(std::string_view name) = 0;

    /// Its last value before the window, if there is one.
    virtual std::optional<std::uint64_t> value_before_range(std::string_view name) = 0;

    /// As counts(), with a counter's increases as the weights.
    virtual std::vector<Count> counter_counts(std::string_view name) = 0;

    /// As read_timeline(), for a counter.
    virtual void read_counter_timeline(std::string_view name,
                                       const std::function<void(std::span<const TimedCount>)>& visit) = 0;
};

/// Weights of the samples that --time and --threads ask for.
struct Quality {
    std::uint64_t total = 0;
    std::uint64_t truncated = 0;
    std::uint64_t lost = 0;
    std::uint64_t unreadable = 0;  ///< Left out of damaged files, and not part of `total`.
};

class FileCache;
class StackMap;

/// It does not change once it is loaded. Ids and order depend only on the input, not on the number of threads.
struct Profile : StackTree {
    Run run;  ///< With Selection::metric, the event of its header is that counter.
    Selection selection;
    std::vector<Rank> ranks;    ///< By rank.
    std::vector<Count> counts;  ///< Over all ranks, by stack.
    Quality quality;
    std::vector<format::Metric> metrics;          ///< Those of any rank, by name.
    bool has_calls = false;                       ///< Some rank was traced.
    std::shared_ptr<const StackMap> stack_map;    ///< From the files' stacks to `stacks`.
    std::shared_ptr<const FileCache> file_cache;  ///< With LoadOptions::kept_bytes.

    /// Converts a weight to seconds or, if the sampled event is not time, to events.
    double amount(std::uint64_t weight) const;

    /// The index of a world rank in `ranks`, if it is recorded and chosen.
    std::optional<std::size_t> index_of_rank(std::int64_t rank) const;

    /// Of the ranks that have ended with a signal or an error, the index of the first to end.
    std::optional<std::size_t> first_failure() const;

    /// The longest life of a rank.
    double elapsed_s() const;

    /// Whether the ranks' times come from more than one clock.
    bool spans_hosts() const;

    /// Reads ranks[index] again. It may be called on several threads at once, and any number of times.
    std::unique_ptr<RankReader> open_rank(std::size_t index) const;

    /// open_rank() for each rank, on all cores: see for_each_index().
    void for_each_rank(std::string_view label,
                       const std::function<void(std::size_t index, RankReader& rank, unsigned worker)>& visit) const;
};

/// What a command will ask of the profile. Only the addresses that this needs are symbolized. The warnings do not
/// depend on it.
struct LoadOptions {
    bool samples = true;
    bool calls = false;
    std::uint64_t kept_bytes = 0;  ///< If not 0, the files are copied to FileCache, which may use this much memory.
};

/// Gives each warning about the files, once. Throws base::Error if no file can be read; a profile without samples is
/// not an error.
Profile load_profile(const Run& run, const Selection& selection, const LoadOptions& needs = {});

/// Whether a path names something other than a folder or a sample file.
bool may_be_folded(const std::string& path);

/// The sum of folded files, where `-` is standard input. It has no ranks, and its event is `samples`. Throws
/// base::Error for a file that is something else.
Profile load_folded(const std::vector<std::string>& paths);

/// The part of the run's clock that the chosen ranks and the window cover. It is never empty.
struct TimeSpan {
    std::int64_t from_ns = 0;
    std::int64_t to_ns = 1;
};
TimeSpan time_span(const Profile& profile);

}  // namespace mpisample::model

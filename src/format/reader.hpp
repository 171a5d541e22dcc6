#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/file.hpp"
#include "format/records.hpp"

namespace mpisample::format {

/// A node of the tree of stacks: its caller's stack plus one inner frame. Roots have no frame. They are empty_stack,
/// and one root for each reason for which a stack can be truncated.
struct StackNode {
    std::uint64_t address = 0;
    StackId caller = empty_stack;  ///< Less than the node's own id.
    ModuleId module = 0;
    std::uint16_t depth = 0;  ///< The number of frames: 0 for a root.
    base::Truncation truncation = base::Truncation::none;
    bool sound = false;  ///< False if its definition, or that of a caller or a module, was lost to damage.

    bool is_root() const { return depth == 0; }
};

struct Region {
    RegionId parent = no_region;  ///< Less than the region's own id.
    std::string name;
};

/// All that a file defines; ids are indices. In a damaged file, a definition that was lost is a default value.
struct Contents {
    Header header;
    std::vector<Module> modules;
    std::vector<Thread> threads;
    std::vector<std::optional<std::int64_t>> thread_ends_ns;  ///< One for each thread.
    std::vector<StackNode> stacks;
    std::vector<Region> regions;
    std::vector<Metric> metrics;
    std::vector<MetricValue> metric_values;  ///< In order of time.
    std::vector<std::string> notes;
    std::vector<Rate> rates;
    std::optional<Ending> ending;
    std::int64_t last_time_ns = 0;       ///< How far the recording has come.
    std::int64_t delivery_delay_ns = 0;  ///< See Writer::set_delivery_delay().
};

/// The weight of several samples that differ only in time. A file may hold several counts with the same ids.
struct Count {
    ThreadId thread = 0;
    StackId stack = empty_stack;
    RegionId region = no_region;
    SampleKind kind = SampleKind::running;
    std::uint64_t weight = 0;
    MetricId metric = sampled_event;
};

/// What was wrong with the parts that have been read so far.
struct Damage {
    std::uint64_t bytes = 0;    ///< Failed their checksum, or made no sense.
    std::uint64_t weight = 0;   ///< Of the samples that the last read left out because their definitions were lost.
    std::uint64_t off_cpu = 0;  ///< The part of `weight` that is off-CPU time.

    explicit operator bool() const { return bytes != 0 || weight != 0; }
};

/// Reads a sample file, and validates all of it. Every id in a Count or Sample that it yields has an intact definition.
/// It keeps the file's definitions in memory and one descriptor open; samples and extension records are streamed in
/// batches.
class Reader {
public:
    /// Reads the first `size` bytes, so that a growing file can be read twice with one result. Throws base::Error
    /// for a file that is unreadable, foreign, of a newer format, or without a sound header.
    explicit Reader(const std::string& path, std::uint64_t size = std::numeric_limits<std::uint64_t>::max());

    /// The bytes have to outlive the reader.
    explicit Reader(base::Bytes bytes);

    Reader(Reader&&) noexcept;
    Reader& operator=(Reader&&) noexcept;
    ~Reader();

    const Contents& contents() const;
    Damage damage() const;

    /// The same weights as read_timeline() gives, without times and much faster.
    void read_counts(const std::function<void(std::span<const Count>)>& visit);

    /// Each thread's samples come nearly in order of time. Long runs of different threads' samples alternate.
    void read_timeline(const std::function<void(std::span<const Sample>)>& visit);

    /// Looks up a Sample::context. Valid only while that sample's batch is being visited. 0 gives an empty context.
    Context context(std::uint32_t number) const;

    /// The extension records of these kinds, in the order in which they were added. Others are skipped
    /// undecoded. Payloads are not checked against contents(), and after damage some may be missing: see damage().
    void read_extensions(std::span<const std::uint32_t> kinds,
                         const std::function<void(std::uint32_t kind, base::Bytes payload)>& visit);
    bool has_extension(std::uint32_t kind) const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

struct Preview {
    Header header;
    std::uint64_t size = 0;  ///< Of the file, in bytes.
};

/// Reads only the start of a file. Throws as Reader does.
Preview preview(const std::string& path);

/// Whether these first bytes of a file are those of a sample file, of any version.
bool has_magic(base::Bytes start);

}  // namespace mpisample::format

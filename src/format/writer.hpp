#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "base/file.hpp"
#include "format/records.hpp"

namespace mpisample::format {

/// Turns records into the bytes of a sample file. It does no I/O, so a stalled disk cannot stall its caller.
class Writer {
public:
    explicit Writer(const Header& header);
    Writer(Writer&&) noexcept;
    Writer& operator=(Writer&&) noexcept;
    ~Writer();

    ModuleId add_module(const Module& module);
    ThreadId add_thread(const Thread& thread);
    void end_thread(ThreadId thread, std::int64_t time_ns);

    /// These three give the same id for the same arguments. A whole stack grows from empty_stack, outermost frame
    /// first; a truncated one from truncated_root(). To bound its memory, the writer clears its table of stacks
    /// whenever that holds 131,071. Their ids stay valid, but a stack that occurs again gets a second id.
    StackId extend_stack(StackId caller, Frame frame);
    StackId truncated_root(base::Truncation reason);
    RegionId add_region(RegionId parent, std::string_view name);

    MetricId add_metric(const Metric& metric);
    void add_metric_value(const MetricValue& value);

    /// Its time is rounded to an eighth of the sampling period, or to 125 microseconds if that is finer.
    void add_sample(const Sample& sample, Context context = {});

    /// While this is off, samples go only into the counts, which are far smaller. At each flush the timeline then gets
    /// just their total weight, without stacks, as lost or off-CPU time. A counter's samples leave nothing there.
    void keep_timeline(bool keep);

    /// Something that whoever reads the profile has to be told, such as "the file reached --max-size".
    void add_note(std::string_view text);
    void add_rate(Rate rate);

    /// States how long written data may take until other hosts can read it, as on NFS. It is 0 at first.
    void set_delivery_delay(std::int64_t delay_ns);

    /// A record of at most 16 MB that another part of the format defines. It follows the definitions that were added
    /// before it.
    void add_extension(std::uint32_t kind, base::Bytes payload);

    /// The bytes to append to the file for all that was added since the last call. `now_ns` marks how far the
    /// recording has come.
    std::vector<std::uint8_t> flush(std::int64_t now_ns);

    /// The last flush.
    std::vector<std::uint8_t> finish(const Ending& ending);

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace mpisample::format

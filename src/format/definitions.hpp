#pragma once

// Encodes and decodes the content of header, definitions and ending chunks.

#include <optional>

#include "format/fields.hpp"
#include "format/reader.hpp"

namespace mpisample::format {

Buffer encode_header(const Header& header);
std::optional<Header> decode_header(base::Bytes content);

Buffer encode_ending(const Ending& ending);
std::optional<Ending> decode_ending(base::Bytes content);

/// Delta encoding of addresses. Each is stored as its difference from the previous address whose module id is the same
/// modulo 64, which is nearly always an address in the same module.
class AddressSteps {
public:
    std::uint64_t encode(Frame frame) {
        return zigzag(static_cast<std::int64_t>(frame.address - std::exchange(last(frame.module), frame.address)));
    }
    std::uint64_t decode(ModuleId module, std::uint64_t step) {
        return last(module) += static_cast<std::uint64_t>(unzigzag(step));
    }

private:
    std::uint64_t& last(ModuleId module) { return last_[module % last_.size()]; }
    std::array<std::uint64_t, 64> last_{};
};

/// Gathers the records of one chunk.
class DefinitionEncoder {
public:
    void add_module(ModuleId id, const Module& module);
    void add_thread(ThreadId id, const Thread& thread);
    void end_thread(ThreadId id, std::int64_t time_ns);
    void add_region(RegionId id, RegionId parent, std::string_view name);
    void add_metric(MetricId id, const Metric& metric);
    void add_metric_value(const MetricValue& value);
    void add_note(std::string_view text);
    void add_rate(Rate rate);
    void add_progress(std::int64_t time_ns);
    void add_delivery_delay(std::int64_t delay_ns);

    /// Stacks have to come in the order of their ids.
    void add_stack(StackId id, StackId caller, Frame frame);
    void add_root(StackId id, base::Truncation reason);

    std::size_t size() const { return records_.size() + stacks_.size(); }
    Buffer take();

private:
    void add_record(RecordKind kind, const Buffer& fields);

    Buffer records_;
    Buffer stacks_;
    AddressSteps addresses_;
};

/// Builds a file's Contents from its chunks. Each definition states its id, so a lost chunk leaves a gap and shifts
/// nothing.
class Definitions {
public:
    Definitions();

    /// False if a record is invalid. The records before it are kept. `damaged_bytes` is how much of the file was
    /// unreadable before this chunk. It limits how many ids may be skipped, so that a corrupt id cannot make the tables
    /// huge.
    bool decode(base::Bytes content, std::uint64_t damaged_bytes);

    bool are_sound(ThreadId thread, StackId stack, RegionId region, MetricId metric) const {
        return stack < contents.stacks.size() && contents.stacks[stack].sound && is_set(sound_threads_, thread) &&
               is_set(sound_regions_, region) && is_set(sound_metrics_, metric);
    }

    Contents contents;

private:
    using Flags = std::vector<std::uint8_t>;
    static bool is_set(const Flags& flags, std::uint32_t id) { return id < flags.size() && flags[id] != 0; }

    bool decode_record(std::uint64_t kind, FieldReader& fields);
    bool decode_module(FieldReader& fields);
    bool decode_thread(FieldReader& fields);
    bool decode_thread_end(FieldReader& fields);
    bool decode_region(FieldReader& fields);
    bool decode_metric(FieldReader& fields);
    bool decode_metric_value(FieldReader& fields);
    bool decode_rate(FieldReader& fields);
    bool decode_stacks(FieldReader& fields);
    bool may_define(std::uint32_t id, std::size_t defined, std::uint32_t limit);

    Flags sound_modules_, sound_threads_, sound_regions_, sound_metrics_;
    std::uint64_t decoded_bytes_ = 0;
    std::uint64_t skipped_ids_ = 0;
    std::uint64_t skippable_ids_ = 0;
};

}  // namespace mpisample::format

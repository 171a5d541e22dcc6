#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "base/file.hpp"
#include "record/perf/open_event.hpp"

namespace mpisample::record::perf {

// The spans and views in these records are valid until Ring::pop().
struct SampleRecord {
    std::uint64_t period = 0;
    std::uint64_t count = 0;                       ///< The event's total.
    std::span<const std::uint64_t> kernel_frames;  ///< Innermost first.
    const std::uint64_t* user_registers = nullptr;
    base::Bytes stack;  ///< From the stack pointer up.
};
struct MapRecord {
    std::uint64_t start = 0, size = 0, offset = 0, inode = 0;
    std::string_view path;
};
struct ForkRecord {
    pid_t pid = 0, tid = 0;
};
struct LostRecord {
    std::uint64_t count = 0;
};
/// The kernel has stopped the event for interrupting too often, or started it again.
struct ThrottleRecord {
    bool stopped = false;
};
struct ExecRecord {};
struct ExitRecord {};
using Record = std::variant<std::monostate, SampleRecord, MapRecord, ForkRecord, LostRecord, ThrottleRecord, ExecRecord,
                            ExitRecord>;

/// One thread's sampling event and the buffer that the kernel writes its records to.
class Ring {
public:
    /// A ring that is smaller than this copies less of each stack, so that it still holds a few samples.
    static constexpr std::size_t size_for_largest_copy = 256 << 10;

    /// `attributes` choose the event, the rate and the privilege levels. `size` is a power of two. Returns nothing,
    /// with errno set, on failure: ENOMEM if that much memory may not be locked.
    ///
    /// `copies_stacks` must be false for a 32-bit thread. Near the top of its address space the kernel would cut the
    /// copy to a size that is not whole words, log a warning, and write a misaligned record.
    static std::optional<Ring> open(perf_event_attr attributes, std::uint64_t register_mask, pid_t tid,
                                    std::size_t size, bool copies_stacks);

    /// Readable when there are records.
    int fd() const { return event_.get(); }
    OpenEvent& event() { return event_; }
    std::size_t size() const { return data_.size(); }

    /// Whether the next sample would be dropped.
    bool is_full() const;

    /// The CLOCK_MONOTONIC time of the oldest record, if there is one.
    std::optional<std::int64_t> front_time() const;
    Record front();
    void pop();

private:
    Ring(OpenEvent event, base::Mapping mapping);
    perf_event_mmap_page& control() const;
    std::uint64_t word_at(std::uint64_t position) const;
    perf_event_header front_header() const;
    SampleRecord parse_sample(base::Bytes body) const;

    OpenEvent event_;
    base::Mapping mapping_;
    base::Bytes data_;
    std::size_t register_count_ = 0;
    std::size_t sample_size_ = 0;
    bool has_period_ = false;
    std::vector<std::uint8_t> joined_;  ///< For a record that wraps round the end.
};

}  // namespace mpisample::record::perf

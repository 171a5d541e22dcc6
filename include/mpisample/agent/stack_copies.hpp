#pragma once

#include <linux/perf_event.h>

#include <cstdint>

#include "mpisample/channel/layout.hpp"
#include "mpisample/unwind/arch.hpp"

namespace mpisample::agent {

/// A perf event that sends no signal. At each sample the kernel copies the registers and the top of the stack into a
/// ring, which the thread reads later.
class StackCopies {
public:
    /// What a record holds beside the stack.
    static constexpr std::uint32_t record_overhead = (5 + unwind::register_count) * sizeof(std::uint64_t);

    /// The oldest record. It is valid until pop().
    class Copy {
    public:
        std::int64_t time_ns() const;
        unwind::Registers registers() const;

        /// `offset` counts from the stack pointer. False beyond the copy's end.
        bool read(std::uint64_t offset, std::uint64_t& value) const;

    private:
        friend StackCopies;
        Copy(const std::uint64_t* ring, std::uint64_t position) : ring_(ring), start_(position / sizeof *ring) {}
        std::uint64_t word(std::uint64_t index) const;

        const std::uint64_t* ring_;
        std::uint64_t start_;
    };

    /// For the calling thread. Each copy has up to `window` bytes.
    bool open(std::uint32_t window);
    void close();
    bool is_open() const { return control_ != nullptr; }

    /// In the child of a fork, which has not inherited any ring.
    void forget();

    /// Whether the kernel may have found no room for a sample.
    bool is_full() const;

    /// Skips records that are no copies. False if none is left.
    bool has_next();
    Copy front() const;
    void pop();

private:
    std::uint64_t bytes_waiting() const;
    perf_event_header front_header() const;

    perf_event_mmap_page* control_ = nullptr;
    std::uint32_t record_size_ = 0;
};

}  // namespace mpisample::agent

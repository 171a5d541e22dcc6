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
        bool read(std::uint64_t offset, std::uint64_t& value) const {
            if (offset % word_size != 0 || offset / word_size >= stack_words_) return false;
            value = word(stack_word + offset / word_size);
            return true;
        }

    private:
        friend StackCopies;
        Copy(const std::uint64_t* ring, std::uint64_t position) : ring_(ring), start_(position / sizeof *ring) {}
        std::uint64_t word(std::uint64_t index) const {
            return ring_[(start_ + index) % (channel::copy_ring_bytes / word_size)];
        }

        const std::uint64_t* ring_;
        std::uint64_t start_;
        std::uint64_t stack_words_ = 0;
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
    static constexpr std::size_t word_size = sizeof(std::uint64_t);

    // The words of a sample, by perf_event_open(2), "MMAP layout". The number of valid bytes follows the stack.
    static constexpr std::uint64_t time_word = 1;
    static constexpr std::uint64_t registers_word = 3;
    static constexpr std::uint64_t window_word = registers_word + unwind::register_count;
    static constexpr std::uint64_t stack_word = window_word + 1;

    Copy record_at_tail() const;
    std::uint64_t bytes_waiting() const;
    perf_event_header front_header() const;

    perf_event_mmap_page* control_ = nullptr;
    std::uint32_t record_size_ = 0;
};

}  // namespace mpisample::agent

#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "channel/layout.hpp"
#include "unwind/supplement.hpp"

namespace mpisample::channel {

/// A "supplement" is a set of unwind rules that the wrapper has worked out for code that its module's .eh_frame does
/// not cover. This holds the supplements so far, and the threads' open requests for more. Only the wrapper adds rules.
/// Valid when zero-filled.
class Supplements {
public:
    struct Question {
        std::atomic<std::uint32_t> is_open;  ///< 1 until the wrapper has answered. The thread waits on it as a futex.
        std::atomic<base::PackedFrame> frame;
    };

    std::atomic<std::uint32_t> questions_asked;
    std::atomic<bool> is_full;
    std::array<Question, max_slots> questions;  ///< One for each thread slot.

    /// Returns nothing if the wrapper has not yet answered for this address. It takes no lock and does not allocate.
    std::optional<unwind::Supplement> find(base::PackedFrame frame) const;

    /// `rules` must cover the frame's address. Sets `is_full` if there is no room for them.
    void add(base::PackedFrame frame, const unwind::Supplement& rules);

private:
    /// The hash table's key is a block of code of 2^block_bits bytes. Rules get an entry for each block they overlap.
    static constexpr unsigned block_bits = 12;

    struct Entry {
        unwind::Supplement::Head head;
        std::uint32_t module, program_at, program_size;
        std::uint32_t next;  ///< The index + 1 of the next entry in the list, which is always an older one, or 0.
    };

    static std::size_t list_of(std::uint32_t module, std::uint64_t block);

    std::uint32_t entries_used_, bytes_used_;
    std::array<std::atomic<std::uint32_t>, 2048> lists_;
    std::array<Entry, 16384> entries_;
    std::array<std::uint8_t, 1 << 20> programs_;
};

}  // namespace mpisample::channel

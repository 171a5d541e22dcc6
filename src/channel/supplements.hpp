#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "channel/layout.hpp"
#include "unwind/supplement.hpp"

namespace mpisample::channel {

/// Unwind rules that the wrapper has found for code that the agents' tables leave out, and the agents' questions for
/// them. Only the wrapper adds rules. Valid when zero-filled.
class Supplements {
public:
    struct Question {
        std::atomic<std::uint32_t> is_open;  ///< A futex.
        std::atomic<base::PackedFrame> frame;
    };

    std::atomic<std::uint32_t> questions_asked;
    std::atomic<bool> is_full;
    std::array<Question, max_slots> questions;  ///< By slot.

    /// It takes no lock and does not allocate. Nothing if the wrapper has not answered for this place.
    std::optional<unwind::Supplement> find(base::PackedFrame frame) const;

    /// `rules` hold the frame's address. Sets `is_full` if there is no room for them.
    void add(base::PackedFrame frame, const unwind::Supplement& rules);

private:
    /// Rules are listed under each block of code that they reach into.
    static constexpr unsigned block_bits = 12;

    struct Entry {
        unwind::Supplement::Head head;
        std::uint32_t module, program_at, program_size;
        std::uint32_t next;  ///< An earlier entry's number plus one, or 0.
    };

    static std::size_t list_of(std::uint32_t module, std::uint64_t block);

    std::uint32_t entries_used_, bytes_used_;
    std::array<std::atomic<std::uint32_t>, 2048> lists_;
    std::array<Entry, 16384> entries_;
    std::array<std::uint8_t, 1 << 20> programs_;
};

}  // namespace mpisample::channel

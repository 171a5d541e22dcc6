#include "channel/supplements.hpp"

#include <algorithm>

namespace mpisample::channel {

std::size_t Supplements::list_of(std::uint32_t module, std::uint64_t block) {
    return (block + module * 389) % std::tuple_size_v<decltype(lists_)>;
}

std::optional<unwind::Supplement> Supplements::find(base::PackedFrame frame) const {
    std::uint32_t next = lists_[list_of(frame.module(), frame.address() >> block_bits)].load(std::memory_order_acquire);
    // Indices must decrease along a list, so that the loop ends even if the program has overwritten it.
    for (std::size_t limit = entries_.size(); next != 0 && next <= limit;) {
        const Entry entry = entries_[next - 1];
        const bool is_sound = std::size_t{entry.program_at} + entry.program_size <= programs_.size();
        if (is_sound && entry.module == frame.module() && unwind::Supplement{entry.head, {}}.holds(frame.address()))
            return unwind::Supplement{entry.head, {programs_.data() + entry.program_at, entry.program_size}};
        limit = next - 1;
        next = entry.next;
    }
    return std::nullopt;
}

void Supplements::add(base::PackedFrame frame, const unwind::Supplement& rules) {
    constexpr std::uint64_t farthest_block = 16;
    const std::uint64_t block = frame.address() >> block_bits;
    const std::uint64_t first = std::max(rules.head.begin >> block_bits, block - std::min(block, farthest_block));
    const std::uint64_t last = std::min((rules.head.end - 1) >> block_bits, block + farthest_block);
    const std::uint32_t program_at = bytes_used_;
    std::uint32_t used = entries_used_;
    if (program_at + rules.program.size() > programs_.size() || used + (last - first) >= entries_.size()) {
        is_full = true;
        return;
    }
    std::copy(rules.program.begin(), rules.program.end(), programs_.begin() + program_at);
    const auto size = static_cast<std::uint32_t>(rules.program.size());
    for (std::uint64_t each = first; each <= last; ++each) {
        std::atomic<std::uint32_t>& list = lists_[list_of(frame.module(), each)];
        entries_[used] = {rules.head, frame.module(), program_at, size, list};
        list.store(++used, std::memory_order_release);
    }
    entries_used_ = used;
    bytes_used_ = program_at + size;
}

}  // namespace mpisample::channel

#include "record/storage/push_schedule.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace mpisample::record {
namespace {

/// By default the kernel checks every 5 s for data that has been dirty for 30 s. The other 5 s are for the transfer.
constexpr std::int64_t kernel_writeback_ns = 40 * base::ns_per_second;

/// If the job's size is unknown, a rank knows only that it exceeds its own number. With this guess, rank r takes 1 /
/// (10 (r + 16)) of the allowed pushes, and those shares add up to less than 1 for up to 300,000 ranks.
std::int64_t guess_ranks(std::uint32_t rank) {
    return 10 * (std::int64_t{rank} + 16);
}

/// From 0 to 1. Multiples of the golden ratio spread any range of ranks evenly, and so also the ranks of one node.
double place_in_interval(std::uint32_t rank) {
    return std::fmod(rank * std::numbers::phi, 1.0);
}

}  // namespace

bool needs_pushing(int file) {
    struct statfs status {};
    return fstatfs(file, &status) == 0 && status.f_type == NFS_SUPER_MAGIC;
}

PushSchedule::PushSchedule(std::uint32_t rank, std::uint32_t ranks, std::int64_t start_ns)
    : interval_ns_((ranks != 0 ? ranks : guess_ranks(rank)) * (base::ns_per_second / most_pushes_per_second)),
      next_turn_ns_(start_ns + static_cast<std::int64_t>(place_in_interval(rank) * static_cast<double>(interval_ns_))) {
}

bool PushSchedule::is_due(std::int64_t now_ns, std::uint64_t bytes) const {
    // During a push, further data waits in the wrapper's memory. A rank that traces heavily could fill that and lose
    // samples. So it is left to the kernel's writeback until it writes less, as it does when the job hangs.
    constexpr std::uint64_t largest_calm_write = 128 << 10;
    return now_ns >= next_turn_ns_ && bytes <= largest_calm_write;
}

void PushSchedule::note_push(std::int64_t begin_ns, std::int64_t end_ns) {
    // A slow push means that the server is busy, so skip pushes for 4 times as long as this one took.
    const std::int64_t rested_ns = end_ns + std::min(4 * (end_ns - begin_ns), kernel_writeback_ns);
    next_turn_ns_ += ((rested_ns - next_turn_ns_) / interval_ns_ + 1) * interval_ns_;
}

std::int64_t PushSchedule::longest_delay_ns() const {
    // If a rank skips its pushes, the kernel's writeback is the limit.
    return interval_ns_ + kernel_writeback_ns;
}

}  // namespace mpisample::record

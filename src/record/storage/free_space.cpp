#include "record/storage/free_space.hpp"

#include <sys/statvfs.h>

#include <algorithm>

#include "base/clock.hpp"

namespace mpisample::record {

void FreeSpace::share_among(std::uint32_t ranks) {
    constexpr std::int64_t assumed_ranks = 16;
    ranks_ = ranks != 0 ? ranks : assumed_ranks;
}

/// The free space that a level needs. The unit is an eighth of a small file system, or else a size that grows with the
/// job.
std::int64_t FreeSpace::least_free_for(Room room) const {
    constexpr std::int64_t megabyte = 1 << 20;
    const std::int64_t step = std::min(capacity_ / 8, 32 * megabyte + ranks_ * megabyte / 4);
    switch (room) {
        case Room::all: return 5 * step;
        case Room::no_binaries: return 4 * step;
        case Room::no_traced_timelines: return 2 * step;
        default: return std::min(step / 2, megabyte + ranks_ * megabyte / 16);
    }
}

Room FreeSpace::room(std::uint64_t pending_bytes) const {
    const std::int64_t left = free_ - ranks_ * static_cast<std::int64_t>(pending_bytes);
    for (const Room step : {Room::all, Room::no_binaries, Room::no_traced_timelines, Room::only_counts}) {
        if (left >= least_free_for(step)) return step;
    }
    return Room::none;
}

std::uint64_t FreeSpace::safe_write_size() const {
    constexpr std::int64_t smallest = 16 << 10;
    return static_cast<std::uint64_t>(std::max(smallest, (free_ - least_free_for(room())) / (4 * ranks_)));
}

std::uint64_t FreeSpace::room_for_binaries() const {
    return static_cast<std::uint64_t>(std::max<std::int64_t>(0, (free_ - least_free_for(Room::all)) / 4));
}

void FreeSpace::poll(int file) {
    struct statvfs status {};
    if (fstatvfs(file, &status) == 0 && status.f_blocks != 0 && status.f_frsize != 0) {
        const auto in_bytes = [&](std::uint64_t blocks) {
            return static_cast<std::int64_t>(std::min(blocks, unlimited / status.f_frsize) * status.f_frsize);
        };
        capacity_ = in_bytes(status.f_blocks);
        free_ = in_bytes(status.f_bavail);
    } else {
        capacity_ = free_ = unlimited;
    }
    bytes_until_poll_ = safe_write_size();

    // The job writes too, at an assumed byte per nanosecond, so the spare bytes are also the nanoseconds until the next
    // check. But on a parallel file system each check asks every server, so all ranks together make at most one per 10
    // ms.
    const std::int64_t pause_ns = std::max(free_ - least_free_for(Room::all), ranks_ * 10'000'000);
    next_poll_ns_ = base::monotonic_ns() + std::min(pause_ns, 60 * base::ns_per_second);
}

bool FreeSpace::take(int file, std::uint64_t bytes) {
    const auto fits = [&] { return free_ - static_cast<std::int64_t>(bytes) >= least_free_for(Room::none) / 2; };
    if (bytes > bytes_until_poll_ || base::monotonic_ns() >= next_poll_ns_ || (bytes != 0 && !fits())) poll(file);
    if (!fits()) return false;
    bytes_until_poll_ -= std::min(bytes, bytes_until_poll_);
    free_ -= ranks_ * static_cast<std::int64_t>(bytes);
    return true;
}

}  // namespace mpisample::record

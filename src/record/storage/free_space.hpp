#pragma once

#include <atomic>
#include <cstdint>

namespace mpisample::record {

/// What a recording may still write. Each step leaves out more than the one before.
enum class Room : std::uint8_t { all, no_binaries, no_traced_timelines, only_counts, none };

/// Follows the free space of the file system that all ranks write to, and keeps a reserve of it for the job. Between
/// two looks it assumes that every rank writes as much as this one. It cannot see a user's quota.
class FreeSpace {
public:
    /// Call it before all else. 0 stands for an unknown number.
    void share_among(std::uint32_t ranks);

    /// Whether a write of this size leaves the last of the reserve alone; if so it is counted. This may ask the file
    /// system, so it is for one thread that can wait. The other calls are for any thread.
    bool take(int file, std::uint64_t bytes);

    /// Once this rank has written `pending_bytes` more.
    Room room(std::uint64_t pending_bytes = 0) const;

    /// How much a rank can write at once and be sure not to go far past the next step.
    std::uint64_t safe_write_size() const;

    /// For all the copies of a run together.
    std::uint64_t room_for_binaries() const;

private:
    static constexpr std::int64_t unlimited = std::int64_t{1} << 60;

    void look(int file);
    std::int64_t least_free_for(Room room) const;

    std::int64_t ranks_ = 1;
    std::atomic<std::int64_t> capacity_ = unlimited;
    std::atomic<std::int64_t> free_ = unlimited;
    std::int64_t next_look_ns_ = 0;
    std::uint64_t bytes_until_look_ = 0;
};

}  // namespace mpisample::record

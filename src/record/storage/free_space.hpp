#pragma once

#include <atomic>
#include <cstdint>

namespace mpisample::record {

/// What a recording may still write, as free space runs short. Each level leaves out more than the one before.
enum class Room : std::uint8_t { all, no_binaries, no_traced_timelines, only_counts, none };

/// Tracks the free space of the file system that all ranks write to, and leaves a reserve of it for the job's own
/// output. Between two calls of fstatvfs it assumes that every rank writes as much as this one. It cannot see quotas.
class FreeSpace {
public:
    /// Call it before any other method. 0 means that the number of ranks is unknown.
    void share_among(std::uint32_t ranks);

    /// Whether a write of this size leaves the last of the reserve untouched. If so, it is counted. This may block on
    /// the file system, so only the writer's thread may call it. The other methods are for any thread.
    bool take(int file, std::uint64_t bytes);

    /// The level that will hold once this rank has written `pending_bytes` more.
    Room room(std::uint64_t pending_bytes = 0) const;

    /// How much a rank can write at once without going far past the threshold of the next level.
    std::uint64_t safe_write_size() const;

    /// How much all of the run's copies of binaries may take together.
    std::uint64_t room_for_binaries() const;

private:
    static constexpr std::int64_t unlimited = std::int64_t{1} << 60;

    void poll(int file);
    std::int64_t least_free_for(Room room) const;

    std::int64_t ranks_ = 1;
    std::atomic<std::int64_t> capacity_ = unlimited;
    std::atomic<std::int64_t> free_ = unlimited;
    std::int64_t next_poll_ns_ = 0;
    std::uint64_t bytes_until_poll_ = 0;
};

}  // namespace mpisample::record

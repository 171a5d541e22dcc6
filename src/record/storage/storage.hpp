#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include "record/storage/announcer.hpp"
#include "record/storage/free_space.hpp"
#include "record/storage/push_schedule.hpp"
#include "record/storage/run_folder.hpp"
#include "record/worker.hpp"

namespace mpisample::record {

/// All of a rank's access to the output folder. The work is done on two threads, the "writer" for the sample file and
/// the "copier" for binaries, so no method but finish() waits for the file system.
class Storage {
public:
    Storage(Destination destination, Announcer& announcer);

    /// Call it before open(), with how many ranks write to this file system, or 0 if that is not known.
    void share_among(std::uint32_t ranks);

    void open();

    /// If there is no free space, the bytes are held until a later call. An empty call retries.
    void append(std::vector<std::uint8_t> bytes);
    void announce(std::string text, std::string topic = {});

    /// Runs a job with the run's folder, on a thread where it cannot hold up the sample file.
    void copy_in_background(std::function<void(const std::string& run_folder)> job);

    /// For use in those jobs: registers files that are deleted if space runs short.
    void hold_copies(const std::vector<std::string>& paths);

    const FreeSpace& space() const { return space_; }
    Room room() const { return space_.room(pending_bytes_); }

    /// How long it may take until other hosts can read written data. 0 if there is no delay, or the file is not open
    /// yet.
    std::int64_t delivery_delay_ns() const { return delivery_delay_ns_; }

    /// Nothing more can be written, and the user has been told.
    bool has_failed() const { return failed_; }
    bool is_backed_up() const;

    /// Waits for what is pending, but gives up on a file system that does not answer.
    void finish();

private:
    void fail(const std::string& text);
    void fail_to_write(const std::string& cause, int error);
    void write_waiting(bool is_last_chance);
    void push_if_due(std::uint64_t last_write_size);
    void give_up_copies();
    void close();

    Destination destination_;
    Announcer& announcer_;
    RankFile rank_file_;
    FreeSpace space_;
    std::uint32_t ranks_ = 1;
    std::optional<PushSchedule> pushes_;  ///< Only on NFS. Used only by the writer.
    std::vector<std::uint8_t> waiting_;   ///< Used only by the writer.
    bool has_written_ = false;            ///< Used only by the writer.
    std::vector<std::string> copies_;     ///< Used only by the copier.
    std::atomic<bool> failed_ = false;
    std::atomic<std::size_t> pending_bytes_ = 0;
    std::atomic<std::int64_t> delivery_delay_ns_ = 0;
    std::promise<void> finishing_;
    Worker copier_;
    Worker writer_;
};

}  // namespace mpisample::record

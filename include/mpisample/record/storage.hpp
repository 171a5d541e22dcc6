#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <string>
#include <vector>

#include "mpisample/record/announcer.hpp"
#include "mpisample/record/run_folder.hpp"
#include "mpisample/record/worker.hpp"

namespace mpisample::record {

/// All of a rank's dealings with the output folder. No call but finish() waits for the file system.
class Storage {
public:
    Storage(Destination destination, Announcer& announcer);

    void open();
    void append(std::vector<std::uint8_t> bytes);
    void announce(std::string text, std::string topic = {});

    /// Runs a job with the run's folder, on a thread where it cannot hold up the sample file.
    void copy_in_background(std::function<void(const std::string& run_folder)> job);

    /// Nothing more can be written, and the user has been told.
    bool has_failed() const { return failed_; }
    bool is_backed_up() const;

    /// Waits for what is pending, but gives up on a file system that does not answer.
    void finish();

private:
    void fail(const std::string& text);

    Destination destination_;
    Announcer& announcer_;
    RankFile rank_file_;
    std::atomic<bool> failed_ = false;
    std::atomic<std::size_t> pending_bytes_ = 0;
    std::promise<void> finishing_;
    Worker copier_;
    Worker writer_;
};

}  // namespace mpisample::record

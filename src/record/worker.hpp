#pragma once

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

namespace mpisample::record {

/// A thread that does jobs in order. A job that hangs, throws or crashes cannot take the wrapper with it, and so not
/// the program either.
class Worker {
public:
    /// Throws base::Error if there is no thread to be had.
    Worker();
    ~Worker();

    void post(std::function<void()> job);

    /// Waits until all jobs are done. False if one of them took longer than the patience, or crashed.
    bool finish(std::int64_t patience_ns);

    /// What went wrong in a job, or nothing.
    std::string failure();

private:
    void work();
    static void park_after_crash(int signal, siginfo_t* info, void* context);

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<std::function<void()>> jobs_;
    std::uint64_t posted_ = 0, done_ = 0;
    bool closing_ = false;
    std::string failure_;
    std::atomic<int> crash_signal_ = 0;
    std::thread thread_;
};

}  // namespace mpisample::record

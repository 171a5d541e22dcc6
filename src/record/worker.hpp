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

/// A thread that runs jobs in order. A job that hangs, throws or crashes cannot take down the wrapper, whose death
/// would kill the program.
class Worker {
public:
    /// Throws base::Error if the thread cannot be started.
    Worker();
    ~Worker();

    void post(std::function<void()> job);

    /// Waits until all jobs are done. Returns false if one of them crashed, or took longer than `patience_ns`.
    bool finish(std::int64_t patience_ns);

    /// The message of a job's exception or fatal signal, or an empty string.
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

#include "model/parallel.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "base/clock.hpp"
#include "base/limits.hpp"

namespace mpisample::model {
namespace {

/// One line on the terminal, which appears only if the work has many steps or takes a while, and is wiped at the end.
class ProgressBar {
public:
    ProgressBar(std::string_view label, std::size_t total) : label_(label), total_(total) {}
    ProgressBar(const ProgressBar&) = delete;
    ProgressBar& operator=(const ProgressBar&) = delete;
    ~ProgressBar() {
        if (drawn_) std::fputs("\r\033[K", stderr);
    }

    void step() {
        if (!on_terminal_) return;
        const std::lock_guard lock(mutex_);
        ++done_;
        const std::int64_t now = base::monotonic_ns();
        if (now < next_draw_ns_) return;
        next_draw_ns_ = now + interval_ns;
        drawn_ = true;
        const std::string bar(width * done_ / total_, '#');
        std::fputs(fmt::format("\r{} [{:<{}}] {}/{}\033[K", label_, bar, width, done_, total_).c_str(), stderr);
    }

private:
    static constexpr std::size_t width = 30;
    static constexpr std::size_t many_steps = 256;
    static constexpr std::int64_t interval_ns = 100 * base::ns_per_ms;

    std::string_view label_;
    std::size_t total_;
    std::size_t done_ = 0;
    bool on_terminal_ = isatty(STDERR_FILENO) != 0;
    bool drawn_ = false;
    std::int64_t next_draw_ns_ = total_ >= many_steps ? 0 : base::monotonic_ns() + interval_ns;
    std::mutex mutex_;
};

unsigned usable_cpus() {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
    return std::thread::hardware_concurrency();
}

}  // namespace

unsigned worker_count(unsigned jobs) {
    // A worker that symbolizes keeps several files open: a binary, its debug file and that file's dwz supplement.
    constexpr rlim_t reserved = 8, per_worker = 4, most_workers = 1024;
    const rlim_t room = (std::max(base::soft_limit(RLIMIT_NOFILE), reserved) - reserved) / per_worker;
    return std::clamp<rlim_t>(std::min<rlim_t>(jobs != 0 ? jobs : usable_cpus(), room), 1, most_workers);
}

void for_each_index(std::size_t count, unsigned jobs, std::string_view label,
                    const std::function<void(std::size_t, unsigned)>& work) {
    ProgressBar progress(label, count);
    std::atomic<std::size_t> next = 0;
    std::exception_ptr failure;
    std::once_flag failed;
    const auto take_work = [&](unsigned worker) {
        try {
            for (std::size_t index = next++; index < count; index = next++) {
                work(index, worker);
                progress.step();
            }
        } catch (...) {
            next = count;
            std::call_once(failed, [&] { failure = std::current_exception(); });
        }
    };

    std::vector<std::thread> helpers;
    try {
        const std::size_t workers = std::min<std::size_t>(worker_count(jobs), count);
        for (unsigned worker = 1; worker < workers; ++worker) helpers.emplace_back(take_work, worker);
    } catch (const std::system_error&) {
        // Login nodes limit a user's threads. Those that did start do all the work.
    }
    take_work(0);
    for (std::thread& helper : helpers) helper.join();
    if (failure) std::rethrow_exception(failure);
}

}  // namespace mpisample::model

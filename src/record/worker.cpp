#include "record/worker.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <malloc.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace mpisample::record {
namespace {

thread_local Worker* this_worker = nullptr;

}  // namespace

Worker::Worker() {
    // By default each thread reserves 64 MB for its heap and `ulimit -s` for its stack, which `ulimit -v` counts.
    constexpr std::size_t stack_size = 1 << 20;
    mallopt(M_ARENA_MAX, 1);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    // Looked up at run time, since glibc 2.17 lacks it.
    if (void* const set_default = dlsym(RTLD_DEFAULT, "pthread_setattr_default_np"))
        reinterpret_cast<int (*)(const pthread_attr_t*)>(set_default)(&attributes);
    try {
        thread_ = std::thread([this] { work(); });
    } catch (const std::system_error& error) {
        throw base::Error(fmt::format("cannot start a thread: {}. Raise `ulimit -u` or `ulimit -v`.", error.what()));
    }
}

Worker::~Worker() {
    {
        const std::lock_guard lock(mutex_);
        closing_ = true;
    }
    changed_.notify_all();
    thread_.join();
}

void Worker::post(std::function<void()> job) {
    {
        const std::lock_guard lock(mutex_);
        jobs_.push_back(std::move(job));
        ++posted_;
    }
    changed_.notify_all();
}

bool Worker::finish(std::int64_t patience_ns) {
    std::unique_lock lock(mutex_);
    std::int64_t deadline = base::monotonic_ns() + patience_ns;
    for (std::uint64_t seen = done_; done_ != posted_; seen = done_) {
        if (crash_signal_ != 0 || base::monotonic_ns() > deadline) return false;
        changed_.wait_for(lock, std::chrono::milliseconds(50));
        if (done_ != seen) deadline = base::monotonic_ns() + patience_ns;
    }
    return true;
}

std::string Worker::failure() {
    const std::lock_guard lock(mutex_);
    return crash_signal_ != 0 ? strsignal(crash_signal_) : failure_;
}

// Blocks a crashed worker for ever, and lets the rest of the wrapper go on. That takes no bug of ours: we get a SIGBUS
// if a library that we have mapped is overwritten.
void Worker::park_after_crash(int signal, siginfo_t* info, void* /*context*/) {
    const bool was_sent = info->si_code <= 0 && info->si_pid != getpid();
    if (was_sent || this_worker == nullptr) {
        syscall(SYS_tgkill, getpid(), getpid(),
                signal);  // It is meant for the program, so let the supervisor forward it.
        return;
    }
    this_worker->crash_signal_ = signal;
    for (;;) pause();
}

void Worker::work() {
    this_worker = this;
    struct sigaction action {};
    action.sa_sigaction = park_after_crash;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigset_t faults;
    sigemptyset(&faults);
    for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
        sigaction(signal, &action, nullptr);
        sigaddset(&faults, signal);
    }
    pthread_sigmask(SIG_UNBLOCK, &faults, nullptr);

    std::unique_lock lock(mutex_);
    for (;;) {
        changed_.wait(lock, [this] { return closing_ || !jobs_.empty(); });
        if (jobs_.empty()) return;
        const std::function<void()> job = std::move(jobs_.front());
        jobs_.pop_front();
        lock.unlock();
        std::string failure;
        try {
            job();
        } catch (const std::exception& error) {
            failure = error.what();
        }
        lock.lock();
        if (failure_.empty()) failure_ = failure;
        ++done_;
        changed_.notify_all();
    }
}

}  // namespace mpisample::record

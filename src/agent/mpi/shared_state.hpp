#pragma once

// Process-wide state of the MPI handlers, and the lock on their tables. The lock is skipped below MPI_THREAD_MULTIPLE,
// where only one thread is in MPI at a time.

#include <pthread.h>

#include <atomic>
#include <cstdint>

namespace mpisample::agent::mpi {

struct Abi;

/// The user's choices. They do not change once the agent has started.
inline constinit bool traces_calls = false, counts_calls = false;

/// The MPI whose handles the tables hold. The calls of any other in the same process are passed on unread.
inline constinit std::atomic<const Abi*> running_mpi = nullptr;

/// True unless MPI_Init is known to have granted less than MPI_THREAD_MULTIPLE.
inline constinit std::atomic<bool> calls_may_overlap = true;

/// Never call MPI while holding it: MPI may hold its own lock when it calls back into the program.
class TableLock {
public:
    TableLock() : held_(calls_may_overlap.load(std::memory_order_relaxed)) {
        if (held_) pthread_mutex_lock(&mutex_);
    }
    TableLock(const TableLock&) = delete;
    TableLock& operator=(const TableLock&) = delete;
    ~TableLock() {
        if (held_) pthread_mutex_unlock(&mutex_);
    }

private:
    static inline pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
    bool held_;
};

/// Numbers the operations of the process in the order of their posting.
class Serial {
public:
    static std::uint64_t latest() { return latest_.load(std::memory_order_relaxed); }

    static std::uint64_t next() {
        if (calls_may_overlap.load(std::memory_order_relaxed)) return ++latest_;
        const std::uint64_t serial = latest() + 1;
        latest_.store(serial, std::memory_order_relaxed);
        return serial;
    }

private:
    static inline constinit std::atomic<std::uint64_t> latest_ = 0;
};

}  // namespace mpisample::agent::mpi

#pragma once

// A copy of a stack is read some milliseconds after it was taken. If a library was closed in between, its addresses
// may mean something else by then, and its unwind tables may vanish while they are read.

#include <cstdint>

namespace mpisample::agent {

/// Lives while the process changes in a way that outdates copies. It first has the calling thread read its own.
class Upheaval {
public:
    Upheaval();
    ~Upheaval();
    Upheaval(const Upheaval&) = delete;
    Upheaval& operator=(const Upheaval&) = delete;

private:
    bool is_own_process_;
};

/// Holds off upheavals while it lives. Signals must be blocked meanwhile.
class Calm {
public:
    Calm();
    ~Calm();
    Calm(const Calm&) = delete;
    Calm& operator=(const Calm&) = delete;

    bool has_lasted_since(std::int64_t time_ns) const { return time_ns > since_ns_; }

    /// In the child of a fork, where the threads that held it are gone.
    static void forget_holders();

private:
    std::int64_t since_ns_;
};

}  // namespace mpisample::agent

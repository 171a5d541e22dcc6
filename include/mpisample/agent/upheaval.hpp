#pragma once

// A copy of a stack is read some milliseconds after it was taken. If a library was closed in between, its addresses
// may mean something else by then, and its unwind tables may vanish while they are read.

#include <link.h>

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

/// Whether an upheaval will come before this library is unmapped. One that was loaded with RTLD_DEEPBIND or dlmopen,
/// or linked without the compiler's start files, gives no such notice.
bool announces_its_end(const link_map& library);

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

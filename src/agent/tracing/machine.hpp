#pragma once

// The tracer runs in the middle of the program's function calls, while their arguments or results are still in
// registers. Its fast paths avoid those registers. This header lets the slow paths call ordinary code.

#include "arch/calls.hpp"
#include "arch/system_call.hpp"

namespace mpisample::agent::tracing {

/// While this object lives, the thread may call any code. errno and the vector and floating-point registers are
/// restored afterwards, most signals are blocked, and calls of traced functions are not counted.
class AgentWork {
public:
    AgentWork();
    AgentWork(const AgentWork&) = delete;
    AgentWork& operator=(const AgentWork&) = delete;
    ~AgentWork();

    static bool is_under_way() { return under_way_; }

private:
    [[gnu::tls_model("initial-exec")]] static inline constinit thread_local bool under_way_ = false;

    arch::VectorRegisters registers_;
    unsigned long newly_blocked_ = 0;
    int errno_ = 0;
    bool nested_ = false;
};

}  // namespace mpisample::agent::tracing

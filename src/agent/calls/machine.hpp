#pragma once

// The tracer runs in the middle of someone else's function call, whose arguments or result are still in registers.

#include "arch/calls.hpp"
#include "arch/system_call.hpp"

namespace mpisample::agent::tracing {

/// While it lives, the thread may call any code: errno and the vector and x87 registers are put back afterwards,
/// signals wait, and traced functions that it reaches are not counted.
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

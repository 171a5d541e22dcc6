#pragma once

// The tracer runs in the middle of someone else's function call, whose arguments or result are still in registers.

#include "arch/x86_64/signal_context.hpp"

namespace mpisample::agent::tracing {

using agent::system_call;

/// While it lives, the thread may call any code: errno and the vector and x87 registers are put back afterwards,
/// signals wait, and traced functions that it reaches are not counted.
class Excursion {
public:
    Excursion();
    Excursion(const Excursion&) = delete;
    Excursion& operator=(const Excursion&) = delete;
    ~Excursion();

    static bool is_under_way() { return under_way_; }

private:
    [[gnu::tls_model("initial-exec")]] static inline constinit thread_local bool under_way_ = false;

    alignas(64) unsigned char registers_[2688];  // The standard XSAVE layout, up to and including AVX-512.
    unsigned long newly_blocked_ = 0;
    int errno_ = 0;
    bool nested_ = false;
};

}  // namespace mpisample::agent::tracing

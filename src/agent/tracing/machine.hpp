#pragma once

// What the tracer needs of x86-64 in order to run in the middle of someone else's function call.

namespace mpisample::agent::tracing {

/// Gives the negated errno on failure. Unlike libc it keeps errno, is no cancellation point, and cannot be traced.
inline long system_call(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0, long f = 0) {
    register long r10 asm("r10") = d;
    register long r8 asm("r8") = e;
    register long r9 asm("r9") = f;
    asm volatile("syscall"
                 : "+a"(number)
                 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                 : "rcx", "r11", "memory");
    return number;
}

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
    unsigned long signal_mask_ = 0;
    int errno_ = 0;
    bool nested_ = false;
};

}  // namespace mpisample::agent::tracing

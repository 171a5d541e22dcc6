#pragma once

// The agent's stubs for OpenMP runtimes, in openmp_stubs.S. They only pass calls on. Their purpose is to leave a frame
// on the stack that marks the frames inside it as a region's start, its body, or a wait (see channel/openmp.hpp). They
// must lie in this order: fork, body, waits.

#include <cstddef>
#include <cstdint>

namespace mpisample::arch {

/// A WordCall always reads at least this many `words`, even if `count` is less.
constexpr std::size_t fewest_call_words = 6;

/// Calls `function(first, second, words[0], ..., words[count - 1])`, which may be variadic.
using WordCall = std::uint64_t(std::uint64_t first, std::uint64_t second, std::uint64_t function,
                               const std::uint64_t* words, std::size_t count);

}  // namespace mpisample::arch

extern "C" {
[[gnu::visibility("hidden")]] mpisample::arch::WordCall mpisample_openmp_call, mpisample_openmp_body;

/// A WordCall with fewest_call_words. First it saves the callee-saved registers on the stack, and writes its sp and pc
/// to `place`. From those two, another thread can unwind this one until the call returns.
[[gnu::visibility("hidden")]] std::uint64_t mpisample_openmp_fork(std::uint64_t first, std::uint64_t second,
                                                                  std::uint64_t function, const std::uint64_t* words,
                                                                  std::uint64_t* place);

[[gnu::visibility("hidden")]] void mpisample_openmp_waits();
[[gnu::visibility("hidden")]] void mpisample_openmp_stubs_end();

/// For Redirection::entry. Each calls its target with that many arguments, and the first also serves for fewer.
[[gnu::visibility("hidden")]] void mpisample_openmp_wait_6();
[[gnu::visibility("hidden")]] void mpisample_openmp_wait_7();
[[gnu::visibility("hidden")]] void mpisample_openmp_wait_11();
}

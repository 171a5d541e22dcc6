#pragma once

// The agent's stubs for OpenMP runtimes, in openmp_stubs.S. A stub's frame tells what the frames inside it are for.
// They lie in this order: fork, body, waits.

#include <cstddef>
#include <cstdint>

namespace mpisample::arch {

/// This many words are read, whatever their count.
constexpr std::size_t fewest_call_words = 6;

/// Calls `function(first, second, words[0], ..., words[count - 1])`, which may be variadic.
using WordCall = std::uint64_t(std::uint64_t first, std::uint64_t second, std::uint64_t function,
                               const std::uint64_t* words, std::size_t count);

}  // namespace mpisample::arch

extern "C" {
[[gnu::visibility("hidden")]] mpisample::arch::WordCall mpisample_openmp_call, mpisample_openmp_body;

/// The same with fewest_call_words. First it saves all registers, and writes its stack pointer and program counter to
/// `place`. From those its thread can be unwound until it returns.
[[gnu::visibility("hidden")]] std::uint64_t mpisample_openmp_fork(std::uint64_t first, std::uint64_t second,
                                                                  std::uint64_t function, const std::uint64_t* words,
                                                                  std::uint64_t* place);

[[gnu::visibility("hidden")]] void mpisample_openmp_waits();
[[gnu::visibility("hidden")]] void mpisample_openmp_stubs_end();

/// Entries of a redirection. Each calls its target with that many arguments; the first also serves for fewer.
[[gnu::visibility("hidden")]] void mpisample_openmp_wait_6();
[[gnu::visibility("hidden")]] void mpisample_openmp_wait_7();
[[gnu::visibility("hidden")]] void mpisample_openmp_wait_11();
}

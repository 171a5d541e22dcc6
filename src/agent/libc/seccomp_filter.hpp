#pragma once

#include <linux/filter.h>

#include <cstdint>
#include <span>

namespace mpisample::agent {

/// From best to worst.
enum class FilterVerdict : std::uint8_t { allows, returns_error, interferes };

/// The worst that a seccomp filter can do to this system call, whatever its arguments. `interferes` means that it kills
/// the thread, sends it a signal, or hands the call to a tracer or supervisor.
FilterVerdict worst_verdict(std::span<const sock_filter> filter, long system_call_number);

}  // namespace mpisample::agent

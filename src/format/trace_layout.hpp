#pragma once

// The constants of docs/trace-format.md. Existing files depend on them, so add new values but never change one.

#include <cstdint>

namespace mpisample::format {

namespace trace_record {
constexpr std::uint32_t paths = 1;
constexpr std::uint32_t clock = 2;
constexpr std::uint32_t timeline = 3;
constexpr std::uint32_t progress = 4;
constexpr std::uint32_t patches = 5;
constexpr std::uint32_t traced = 6;
constexpr std::uint32_t standstill = 7;
constexpr std::uint32_t mpi_counts = 8;
constexpr std::uint32_t code = 9;
constexpr std::uint32_t call_target = 10;
}  // namespace trace_record

namespace path_flag {
constexpr std::uint64_t has_site = 1;
constexpr std::uint64_t callers_unknown = 2;
}  // namespace path_flag

namespace entry_flag {
constexpr std::uint64_t folded = 1;
constexpr std::uint64_t has_payload = 2;
constexpr std::uint64_t hidden = 4;
constexpr std::uint64_t unfinished = 8;
constexpr unsigned bits = 4;
}  // namespace entry_flag

namespace limit {
constexpr std::uint32_t call_paths = 1 << 22;
constexpr std::uint32_t call_depth = 1 << 16;
constexpr std::uint32_t skipped_functions = 1 << 22;
}  // namespace limit

}  // namespace mpisample::format

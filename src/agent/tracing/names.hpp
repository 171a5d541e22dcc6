#pragma once

#include <cstdint>
#include <string_view>

#include "channel/calls.hpp"
#include "format/trace_records.hpp"

namespace mpisample::agent::tracing {

/// Interns a name without a lock. Returns its offset in `names.text`, which is the same in all threads and processes of
/// the rank, or 0 if the table is full.
std::uint32_t place_name(channel::shared::Names& names, format::FunctionKind kind, std::string_view name);

}  // namespace mpisample::agent::tracing

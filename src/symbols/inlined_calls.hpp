#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "symbols/symbolizer.hpp"

namespace mpisample::symbols {

/// By function, the number of places at which it is inlined. Those with none are absent.
using InlinedCalls = std::map<std::string, std::uint64_t>;

/// Counts where these functions, named as in Frame::name, are inlined. It reads all of the module's debug information,
/// and is empty if there is none.
std::optional<InlinedCalls> count_inlined_calls(const Options& options, const base::Module& module,
                                                const std::set<std::string>& functions);

}  // namespace mpisample::symbols

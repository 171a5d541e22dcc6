#pragma once

#include "model/profile.hpp"
#include "symbols/inlined_calls.hpp"

namespace mpisample::model {

/// Finds where these functions of a library were inlined. A trace misses those calls. Empty without debug information.
std::optional<symbols::InlinedCalls> find_inlined_calls(const Profile& profile, const PatchedLibrary& library,
                                                        const std::set<std::string>& functions);

}  // namespace mpisample::model

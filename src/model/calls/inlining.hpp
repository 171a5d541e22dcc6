#pragma once

#include "model/profile.hpp"
#include "symbols/inlined_calls.hpp"

namespace mpisample::model {

/// Where these functions of a library are inlined, and so escape a trace. Nothing without debug information.
std::optional<symbols::InlinedCalls> find_inlined_calls(const Profile& profile, const PatchedLibrary& library,
                                                        const std::set<std::string>& functions);

}  // namespace mpisample::model

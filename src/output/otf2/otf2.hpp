#pragma once

#include <string>

#include "model/profile.hpp"

namespace mpisample::output {

/// Writes the traced calls as the archive FOLDER/traces.otf2, replacing an earlier export. Throws base::Error, also if
/// the build lacks libotf2.
void export_otf2(const model::Profile& profile, const std::string& folder);

}  // namespace mpisample::output

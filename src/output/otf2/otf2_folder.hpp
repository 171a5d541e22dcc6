#pragma once

#include <string>

namespace mpisample::output::otf2 {

/// Throws base::Error if writing an archive to this folder would replace anything but an earlier export by mpisample.
void require_room_for_archive(const std::string& folder);

/// Moves the archive in `scratch` to `folder`, and an earlier one into `scratch`. On failure the earlier one stays in
/// place.
void swap_in_archive(const std::string& scratch, const std::string& folder);

}  // namespace mpisample::output::otf2

#pragma once

#include <string>

namespace mpisample::output::otf2 {

/// Throws base::Error if an archive in this folder would take the place of anything but an earlier export of ours.
void require_room_for_archive(const std::string& folder);

/// Moves the archive in `scratch` to `folder`, and an earlier one into `scratch`. A failure leaves the earlier one.
void swap_in_archive(const std::string& scratch, const std::string& folder);

}  // namespace mpisample::output::otf2

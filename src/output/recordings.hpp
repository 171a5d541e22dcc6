#pragma once

#include <string>

namespace mpisample::output {

/// Throws base::Error if the regular file at `path` is part of a recording, or a binary that one may need for its
/// names. It goes by content, so links and renamed files are known too. `shown` is what the message calls the file.
void refuse_to_overwrite_recording(const std::string& path, const std::string& shown);

/// Up to the first kilobyte of a file; empty if it cannot be read.
std::string start_of_file(const std::string& path);

}  // namespace mpisample::output

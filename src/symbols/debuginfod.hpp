#pragma once

#include <optional>
#include <string>

namespace mpisample::symbols {

enum class Artifact { debug_info, executable };

/// Asks the servers in DEBUGINFOD_URLS, if there are any, and gives the path of the file in the client's cache.
/// Throws base::Error if the client library is missing.
std::optional<std::string> fetch_from_debuginfod(const std::string& build_id, Artifact artifact);

}  // namespace mpisample::symbols

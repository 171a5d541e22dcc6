#pragma once

#include <string>
#include <vector>

namespace mpisample::base {

/// Returns the command with `***` in place of each value whose name suggests a password, token, secret or key, and of
/// the password in a URL. It also searches inside each argument, which may be a whole shell script. Where the end of a
/// value is unclear, it hides too much rather than too little.
std::vector<std::string> mask_secrets(std::vector<std::string> command);

}  // namespace mpisample::base

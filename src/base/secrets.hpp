#pragma once

#include <string>
#include <vector>

namespace mpisample::base {

/// The command with `***` for each value that is named like a password, token, secret or key, and for the password in a
/// URL. It also looks inside words, which may be scripts. In doubt about where a value ends, it hides more.
std::vector<std::string> mask_secrets(std::vector<std::string> command);

}  // namespace mpisample::base

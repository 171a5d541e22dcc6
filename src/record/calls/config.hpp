#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "record/calls/rules.hpp"

namespace mpisample::record::calls {

struct Config {
    std::vector<Rule> rules;
    std::vector<std::string> notices;
};

/// Reads a file for --trace-config; `name` is for messages. Throws base::UsageError with the number of a wrong line.
Config parse_config(std::string_view bytes, const std::string& name);
Config read_config(const std::string& path);

}  // namespace mpisample::record::calls

#pragma once

#include <cstddef>
#include <string>

#include "analysis/messages/messages.hpp"

namespace mpisample::output {

/// `top` is the most rows in each table of ranks or call sites; 0 is no limit.
std::string messages_text(const analysis::MessageSummary& summary, std::size_t top);
std::string messages_json(const analysis::MessageSummary& summary, std::size_t top);

}  // namespace mpisample::output

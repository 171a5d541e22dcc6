#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "output/table.hpp"

namespace mpisample::output {

/// An array of the texts made printable. The longest are cut until it takes about `most_bytes` in the page.
Json page_texts(const std::vector<std::string>& texts, std::size_t most_bytes);

/// JSON that cannot end the script element that holds it.
std::string script_safe_json(const Json& data);

std::string base64(std::span<const std::uint8_t> bytes);

}  // namespace mpisample::output

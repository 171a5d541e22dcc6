#pragma once

#include <cstdint>
#include <iterator>
#include <string>
#include <vector>

#include "base/varint.hpp"
#include "output/table.hpp"

namespace mpisample::output {

/// An array of the texts made printable. Only if it would take over `most_bytes` are the longest cut.
Json page_texts(const std::vector<std::string>& texts, std::size_t most_bytes);

/// JSON that cannot end the script element that holds it.
std::string script_safe_json(const Json& data);

/// Whole numbers as the page reads them: LEB128 in Base64.
class PageNumbers {
public:
    void put(std::uint64_t number) { base::put_varint(std::back_inserter(bytes_), number); }
    void put(const PageNumbers& more) { bytes_.insert(bytes_.end(), more.bytes_.begin(), more.bytes_.end()); }
    std::size_t size() const { return bytes_.size(); }
    std::string text() const;

private:
    std::vector<std::uint8_t> bytes_;
};

}  // namespace mpisample::output

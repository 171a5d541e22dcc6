#include "output/html/page_text.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "output/folded.hpp"
#include "output/report/summary_parts.hpp"

namespace mpisample::output {

Json page_texts(const std::vector<std::string>& texts, std::size_t most_bytes) {
    constexpr std::size_t shortest_cut = 16;
    for (std::size_t longest = most_bytes;; longest = std::min<std::size_t>(longest / 2, 4096)) {
        Json array = Json::array();
        for (const std::string& text : texts) array.push_back(cut_short(printable(text), longest));
        if (longest <= shortest_cut || script_safe_json(array).size() <= most_bytes) return array;
    }
}

std::string script_safe_json(const Json& data) {
    std::string safe;
    for (const char byte : data.dump(-1, ' ', false, Json::error_handler_t::replace)) {
        if (byte == '<') {
            safe += "\\u003c";
        } else {
            safe += byte;
        }
    }
    return safe;
}

std::string PageNumbers::text() const {
    constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::string text;
    for (std::size_t start = 0; start < bytes_.size(); start += 3) {
        const std::size_t size = std::min<std::size_t>(3, bytes_.size() - start);
        std::uint32_t group = 0;
        for (std::size_t i = 0; i < size; ++i) group |= std::uint32_t{bytes_[start + i]} << (16 - 8 * i);
        for (std::size_t i = 0; i < 4; ++i) text += i <= size ? digits[group >> (18 - 6 * i) & 63] : '=';
    }
    return text;
}

}  // namespace mpisample::output

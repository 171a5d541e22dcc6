#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

namespace mpisample::base {

/// Gives each distinct key a number, counting up from 0.
template <typename Key>
class Numbering {
public:
    std::uint32_t number(const Key& key) {
        const auto [place, is_new] = numbers_.try_emplace(key, static_cast<std::uint32_t>(keys_.size()));
        if (is_new) keys_.push_back(key);
        return place->second;
    }

    const std::vector<Key>& keys() const { return keys_; }
    std::size_t size() const { return keys_.size(); }

private:
    std::map<Key, std::uint32_t> numbers_;
    std::vector<Key> keys_;
};

}  // namespace mpisample::base

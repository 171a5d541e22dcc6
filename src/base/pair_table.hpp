#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

namespace mpisample::base {

/// Gives each distinct pair of 64-bit words a number, counting from 0 in order of insertion. It is an open-addressing
/// hash table of about 24 bytes per pair. A trie of stacks looks up one pair for every frame, and std::unordered_map
/// would spend that time on allocation and pointer chasing.
class PairTable {
public:
    struct Pair {
        std::uint64_t first = 0;
        std::uint64_t second = 0;
        friend bool operator==(const Pair&, const Pair&) = default;
    };

    /// The pair's number, which is the former size() if the pair is new.
    std::uint32_t add(Pair pair) {
        const std::size_t slot = slot_of(pair);
        if (slots_[slot] != vacant) return slots_[slot];
        const std::uint32_t number = slots_[slot] = size();
        pairs_.push_back(pair);
        if (pairs_.size() * 2 > slots_.size()) grow();
        return number;
    }

    std::optional<std::uint32_t> find(Pair pair) const {
        const std::uint32_t number = slots_[slot_of(pair)];
        return number == vacant ? std::nullopt : std::optional(number);
    }

    const Pair& operator[](std::uint32_t number) const { return pairs_[number]; }
    std::uint32_t size() const { return static_cast<std::uint32_t>(pairs_.size()); }

    /// Empties the table but keeps its capacity.
    void clear() {
        pairs_.clear();
        std::fill(slots_.begin(), slots_.end(), vacant);
    }

private:
    static constexpr std::uint32_t vacant = ~std::uint32_t{0};

    std::size_t slot_of(Pair pair) const {
        const std::uint64_t mixed = pair.first * 0x9e3779b97f4a7c15 + pair.second;
        std::size_t slot = ((mixed ^ mixed >> 32) * 0xd6e8feb86659fd93) >> (64 - bits_);
        while (slots_[slot] != vacant && pairs_[slots_[slot]] != pair) slot = (slot + 1) & (slots_.size() - 1);
        return slot;
    }

    void grow() {
        slots_.assign(std::size_t{1} << ++bits_, vacant);
        for (std::uint32_t number = 0; number < size(); ++number) slots_[slot_of(pairs_[number])] = number;
    }

    unsigned bits_ = 6;
    std::vector<Pair> pairs_;
    std::vector<std::uint32_t> slots_ = std::vector<std::uint32_t>(std::size_t{1} << bits_, vacant);
};

/// Two 32-bit numbers as one word of a pair, and back.
constexpr std::uint64_t join_halves(std::uint32_t high, std::uint32_t low) {
    return std::uint64_t{high} << 32 | low;
}
constexpr std::uint32_t high_half(std::uint64_t word) {
    return static_cast<std::uint32_t>(word >> 32);
}
constexpr std::uint32_t low_half(std::uint64_t word) {
    return static_cast<std::uint32_t>(word);
}

}  // namespace mpisample::base

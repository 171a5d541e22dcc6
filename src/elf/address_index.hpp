#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace mpisample::elf {

/// Looks up the entries of an unsorted table by address, for addresses below 4 GB. Entries go into buckets by their
/// start, which is several times faster than sorting them. A lookup searches two buckets, and a separate list of the
/// few entries that are longer than a bucket.
template <typename Value>
class AddressIndex {
public:
    struct Entry {
        std::uint32_t start, size;
        Value value;
    };

    void add(std::uint64_t start, std::uint64_t size, Value value) {
        if (start > UINT32_MAX || size > UINT32_MAX) return;
        const Entry entry{static_cast<std::uint32_t>(start), static_cast<std::uint32_t>(size), value};
        if (start / bucket_size >= buckets_.size()) buckets_.resize(start / bucket_size + 1);
        buckets_[start / bucket_size].push_back(entry);
        if (size > bucket_size) long_entries_.push_back(entry);
    }

    /// The entries that contain the address or start at it.
    std::vector<Entry> at(std::uint64_t address) const {
        std::vector<Entry> found;
        const auto search = [&](const std::vector<Entry>& entries, bool are_long) {
            for (const Entry& entry : entries) {
                if (address - entry.start < std::max(entry.size, 1U) && (entry.size > bucket_size) == are_long)
                    found.push_back(entry);
            }
        };
        search(long_entries_, true);
        for (const std::uint64_t bucket : {address / bucket_size - 1, address / bucket_size})
            if (bucket < buckets_.size()) search(buckets_[bucket], false);
        return found;
    }

    /// The highest start that is not above the address, or 0.
    std::uint64_t last_start_up_to(std::uint64_t address) const {
        std::uint64_t start = 0;
        for (auto end = std::min<std::uint64_t>(address / bucket_size + 1, buckets_.size()); end > 0 && start == 0;
             --end)
            for (const Entry& entry : buckets_[end - 1])
                if (entry.start <= address) start = std::max<std::uint64_t>(start, entry.start);
        return start;
    }

private:
    static constexpr std::uint32_t bucket_size = 32 << 10;

    std::vector<std::vector<Entry>> buckets_;
    std::vector<Entry> long_entries_;
};

}  // namespace mpisample::elf

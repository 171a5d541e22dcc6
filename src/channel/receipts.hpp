#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace mpisample::channel {

/// The latest signals that the wrapper's child has received from other processes. When a sender signals both the
/// wrapper and the program, the wrapper must not forward its own copy. So the agent logs each signal here, and the
/// wrapper checks the log before it forwards one. Valid when zero-filled.
class Receipts {
public:
    std::atomic<std::int32_t> receiver;

    void add(int signal, std::int32_t sender, std::int64_t time_ns) {
        Entry& entry = entries_[added_++ % entries_.size()];
        entry.key = 0;
        entry.time_ns = time_ns;
        entry.key = key_of(signal, sender);
    }

    /// Removes one matching entry from `since_ns` or later. False if there is none.
    bool take(int signal, std::int32_t sender, std::int64_t since_ns) {
        for (Entry& entry : entries_) {
            std::uint64_t key = key_of(signal, sender);
            if (entry.time_ns >= since_ns && entry.key.compare_exchange_strong(key, 0)) return true;
        }
        return false;
    }

private:
    struct Entry {
        std::atomic<std::uint64_t> key;
        std::atomic<std::int64_t> time_ns;
    };

    static std::uint64_t key_of(int signal, std::int32_t sender) {
        return static_cast<std::uint64_t>(signal) << 32 | static_cast<std::uint32_t>(sender);
    }

    std::atomic<std::uint32_t> added_;
    std::array<Entry, 64> entries_;
};

}  // namespace mpisample::channel

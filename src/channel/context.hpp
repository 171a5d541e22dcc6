#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "base/context.hpp"

namespace mpisample::channel {

/// What a thread is in. Only that thread writes it, and it is read only while the thread stands still: by its own
/// signal handler, or by the wrapper while it sleeps. So plain stores are enough.
class ThreadContext {
public:
    static constexpr std::size_t max_fields = 14;

    /// Fields that do not fit are left out. A sample that interrupts this finds the context empty.
    void set(base::Context fields) {
        clear();
        const std::size_t size = std::min(fields.size(), max_fields);
        for (std::size_t i = 0; i < size; ++i) {
            keys_[i] = fields[i].key;
            values_[i] = fields[i].value;
        }
        std::atomic_signal_fence(std::memory_order_seq_cst);
        size_ = static_cast<std::uint8_t>(size);
    }

    /// False if it is full.
    bool add(base::ContextField field) {
        const std::size_t place = size_;
        if (place >= max_fields) return false;
        keys_[place] = field.key;
        values_[place] = field.value;
        std::atomic_signal_fence(std::memory_order_seq_cst);
        size_ = static_cast<std::uint8_t>(place + 1);
        return true;
    }

    void clear() {
        size_ = 0;
        std::atomic_signal_fence(std::memory_order_seq_cst);
    }

    std::size_t size() const { return std::min<std::size_t>(size_, max_fields); }
    base::ContextField operator[](std::size_t index) const { return {keys_[index], values_[index]}; }

private:
    std::uint8_t size_ = 0;
    std::array<base::ContextKey, max_fields> keys_{};
    std::array<std::int64_t, max_fields> values_{};
};

}  // namespace mpisample::channel

#pragma once

#include <atomic>
#include <cstdint>

#include "channel/watched.hpp"

namespace mpisample::channel::shared {

/// An MPI_T performance variable. The wrapper fills in the name, and the agent the rest.
struct Variable {
    static constexpr std::size_t most = 12;

    enum class State : std::uint8_t { untried, open, missing, bound_to_other, refused };

    /// The agent reads the variable far more often than the wrapper collects it, so the peak in between is kept too.
    void note(std::uint64_t value) {
        latest.set(value);
        if (value > largest.load(std::memory_order_relaxed)) largest.store(value, std::memory_order_relaxed);
    }

    char name[120];
    Watched<State> state;
    bool is_in_millionths;
    Watched<std::uint64_t> latest;
    std::atomic<std::uint64_t> largest;
};

}  // namespace mpisample::channel::shared

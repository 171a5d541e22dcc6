#pragma once

// Finding a thread's PyThreadState without the GIL, while other threads make and free theirs.

#include <array>

#include "runtimes/python_interpreter.hpp"

namespace mpisample::runtimes::python {

struct ThreadState {
    std::uint64_t address = 0;
    std::uint64_t top = 0;  ///< 0 if the thread runs no Python code.
};

template <class Memory>
class ThreadFinder {
public:
    /// `descriptor` is the thread's pthread_t, or an address inside the structure at which that points.
    ThreadFinder(Memory& memory, const Layout& layout, std::uint64_t descriptor)
        : memory_(memory), layout_(layout), descriptor_(descriptor) {}

    /// `likely` is tried first, unless it is 0.
    ThreadState find(std::uint64_t runtime, std::uint64_t likely) {
        if (likely != 0 && is_wanted(likely)) return {likely, field(layout_.thread.top)};
        const auto offset = [&](Layout::Offset given) {
            return layout_.publishes_lists() ? word(runtime + given) : given;
        };
        int left = 4096;  // Bounds the search, since a list that changes while it is read may lead anywhere.
        for (std::uint64_t interpreter = word(runtime + offset(layout_.lists.first_interpreter));
             interpreter != 0 && --left > 0; interpreter = word(interpreter + offset(layout_.lists.next_interpreter))) {
            for (std::uint64_t state = word(interpreter + offset(layout_.lists.first_thread)); state != 0 && left > 0;
                 state = field(layout_.thread.next), --left) {
                if (is_wanted(state)) return {state, field(layout_.thread.top)};
            }
        }
        return {};
    }

private:
    /// A lower bound on the size of glibc's `struct pthread`.
    static constexpr std::uint64_t descriptor_size = 1024;

    std::uint64_t word(std::uint64_t address) {
        std::uint64_t value = 0;
        return memory_.read_shared(address, &value, sizeof value) ? value : 0;
    }

    std::uint64_t field(Layout::Offset offset) const { return copy_[offset / 8]; }

    /// A state that is created for a new thread has its creator's id at first. It has no frames yet, so frames are
    /// required.
    bool is_wanted(std::uint64_t state) {
        if (!memory_.read_shared(state, copy_.data(), layout_.thread.id + 8U)) copy_.fill(0);
        const std::uint64_t top = field(layout_.thread.top);
        return descriptor_ - field(layout_.thread.id) < descriptor_size && top != 0 &&
               top != state + layout_.thread.base;
    }

    Memory& memory_;
    const Layout& layout_;
    std::uint64_t descriptor_;
    std::array<std::uint64_t, 32> copy_{};

    static_assert(std::ranges::all_of(layouts, [](const Layout& layout) {
        return std::max(layout.thread.next, layout.thread.top) < layout.thread.id && layout.thread.id < 32 * 8;
    }));
};

}  // namespace mpisample::runtimes::python

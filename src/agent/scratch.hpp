#pragma once

#include <atomic>
#include <cstddef>
#include <span>

namespace mpisample::agent {

/// Memory for one call, in place of the program's stack or heap. Fit for a signal handler, and for the child of a
/// vfork: what that leaves in its parent by an exec is given back when the next such child needs some.
class Scratch {
public:
    explicit Scratch(std::size_t size);
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch();

    /// Empty if there was no memory.
    template <typename Element>
    std::span<Element> as() const {
        return {reinterpret_cast<Element*>(memory_.data()), memory_.size() / sizeof(Element)};
    }

    struct Loan;

private:
    std::span<char> memory_;
    Loan* loan_ = nullptr;
    bool kernel_ends_loan_ = false;
};

}  // namespace mpisample::agent

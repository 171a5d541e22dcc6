#pragma once

#include <atomic>
#include <cstddef>
#include <span>

namespace mpisample::agent {

/// Temporary memory from mmap, for code that cannot use the program's heap or much of its stack. It is safe in a signal
/// handler and in the child of a vfork. If such a child execs, its mapping stays behind in the parent, and is unmapped
/// when the next such child needs memory.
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

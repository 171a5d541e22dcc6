#pragma once

#include <cstddef>
#include <cstdlib>

namespace mpisample::agent::mpi {

/// Uninitialised scratch space that takes from the heap only when it outgrows `inline_size`.
template <typename Element, std::size_t inline_size>
class Array {
public:
    Array() {}  // Not defaulted, so that nothing clears the inline elements.
    Array(const Array&) = delete;
    Array& operator=(const Array&) = delete;
    ~Array() {
        if (data_ != inline_) std::free(data_);
    }

    /// Sets the size, and may be called only once. Returns false if there is no memory.
    bool allocate(std::size_t size) {
        if (size > inline_size) data_ = static_cast<Element*>(std::malloc(size * sizeof(Element)));
        size_ = data_ != nullptr ? size : 0;
        return data_ != nullptr;
    }

    std::size_t size() const { return size_; }
    Element* data() { return data_; }
    const Element* data() const { return data_; }
    Element& operator[](std::size_t index) { return data_[index]; }

private:
    Element inline_[inline_size];
    Element* data_ = inline_;
    std::size_t size_ = 0;
};

}  // namespace mpisample::agent::mpi

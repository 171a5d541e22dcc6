#pragma once

// The agent reads an interpreter from inside the process, and the wrapper from outside. So the code that reads one is
// async-signal-safe, and is a template over a Memory, which has:
//
//   bool read(std::uint64_t address, void* out, std::size_t size);
//   bool read_shared(std::uint64_t address, void* out, std::size_t size);
//
// read() is for at most 1,024 bytes that stay allocated during the sample. read_shared() is for memory that another
// thread may free at any moment.

#include <cstddef>
#include <cstdint>

namespace mpisample::runtimes::python {

/// A failed read gives zero and leaves ok() false from then on, so that one check serves several reads.
template <class Memory>
class Fields {
public:
    explicit Fields(Memory& memory) : memory_(memory) {}

    bool ok() const { return ok_; }

    /// Inlined, a read of a known size is one load.
    [[gnu::always_inline]] void copy(std::uint64_t address, void* out, std::size_t size) {
        ok_ = ok_ && memory_.read(address, out, size);
    }

    template <typename Value = std::uint64_t>
    [[gnu::always_inline]] Value get(std::uint64_t address) {
        Value value{};
        copy(address, &value, sizeof value);
        return value;
    }

private:
    Memory& memory_;
    bool ok_ = true;
};

}  // namespace mpisample::runtimes::python

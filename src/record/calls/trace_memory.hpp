#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/file.hpp"
#include "channel/calls.hpp"
#include "format/trace_records.hpp"

namespace mpisample::tracer {

struct Unmap {
    std::size_t size = 0;
    void operator()(void* address) const;
};
using MappedSlot = std::unique_ptr<shared::Slot, Unmap>;

/// The wrapper's end of the memory in tracer/shared.hpp. The program can write anything there: check what is read.
class TraceMemory {
public:
    /// Holds as many slots as the limit on file sizes allows. Null if there is no room for the Control.
    static std::unique_ptr<TraceMemory> create();

    shared::Control& control() const { return *control_; }
    std::uint32_t capacity() const { return capacity_; }

    /// The value of shared::setting_name.
    const std::string& address() const { return address_; }

    /// Null on failure.
    MappedSlot map_slot(std::uint32_t index) const;

    /// Blanks the slot, gives its pages back, and offers it to the next thread.
    void free_slot(std::uint32_t index) const;

    struct Name {
        format::FunctionKind kind;
        std::string text;
    };
    Name name_at(std::uint32_t place) const;

private:
    base::Descriptor file_;
    std::unique_ptr<shared::Control, Unmap> control_;
    std::uint32_t capacity_ = 0;
    std::string address_;
};

}  // namespace mpisample::tracer

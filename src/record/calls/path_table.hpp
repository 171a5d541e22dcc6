#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "record/calls/trace_memory.hpp"
#include "record/extension.hpp"

namespace mpisample::tracer {

/// Gives the nodes of all threads' call trees their ids in the file. Threads that do the same share them.
class PathTable {
public:
    struct Key {
        format::CallPathId caller = format::no_call_path;
        std::uint64_t function = 0;
        std::uint64_t site = 0;  ///< The bits of a base::PackedFrame, or 0.
        bool callers_unknown = false;

        auto fields() const { return std::tie(caller, function, site, callers_unknown); }
        bool operator<(const Key& other) const { return fields() < other.fields(); }
    };

    explicit PathTable(const TraceMemory& memory) : memory_(memory) {}

    format::CallPathId find_or_add(record::Recording& recording, Key key);

    /// Defines the paths that are new. It has to precede the records that use them.
    void write(record::Recording& recording);

private:
    const TraceMemory& memory_;
    std::map<Key, format::CallPathId> ids_;
    std::vector<format::CallPath> unwritten_;
};

}  // namespace mpisample::tracer

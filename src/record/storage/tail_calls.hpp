#pragma once

#include <optional>
#include <unordered_map>

#include "record/sampling/module_catalog.hpp"

namespace mpisample::record {

/// Recovers the frame of a function that has made a tail call. Such a function is missing from the stack, but its
/// caller's call instruction still names it. That instruction is read during the recording, since the program may be
/// rebuilt afterwards. MPI and the language runtimes are left out.
class TailCalls {
public:
    explicit TailCalls(ModuleCatalog& catalog) : catalog_(catalog) {}

    /// The start of the function that `caller` calls directly, if `callee` is not inside it. Each is returned only
    /// once.
    std::optional<std::uint64_t> missing_between(base::PackedFrame caller, base::PackedFrame callee);

private:
    elf::AddressRange function_called_by(base::PackedFrame caller);

    ModuleCatalog& catalog_;
    std::unordered_map<std::uint64_t, elf::AddressRange> called_;  ///< By caller. Empty if unknown or already returned.
};

}  // namespace mpisample::record

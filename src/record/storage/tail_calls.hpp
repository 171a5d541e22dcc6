#pragma once

#include <optional>
#include <unordered_map>

#include "record/sampling/module_catalog.hpp"

namespace mpisample::record {

/// A function that ends in a jump to another leaves no frame. The call instruction before its return address still
/// names it. That is read while the run is recorded, since the program may be rebuilt afterwards. MPI and the
/// languages' runtimes are left out.
class TailCalls {
public:
    explicit TailCalls(ModuleCatalog& catalog) : catalog_(catalog) {}

    /// The function that `caller` calls, if `callee` is not in it. It is given only once.
    std::optional<std::uint64_t> missing_between(base::PackedFrame caller, base::PackedFrame callee);

private:
    elf::AddressRange function_called_by(base::PackedFrame caller);

    ModuleCatalog& catalog_;
    std::unordered_map<std::uint64_t, elf::AddressRange> called_;  ///< By caller. Empty where there is nothing to give.
};

}  // namespace mpisample::record

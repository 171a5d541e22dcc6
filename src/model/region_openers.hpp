#pragma once

// Corrects the inlined frames of an *opener*, the call into the runtime that opens an OpenMP parallel region. GCC gives
// that call no location of its own in the debug information, so it seems to lie in whatever function was inlined just
// before it. But the outlined function is named after the function that contains the region, its *owner*. So the opener
// takes the frames of the nearest address that lies in the owner.

#include <map>
#include <set>

#include "model/stack_map.hpp"

namespace mpisample::model {

class RegionOpeners {
public:
    /// Adds to `code` the addresses that chain() needs.
    RegionOpeners(const AddressTree& tree, CodeNames& code);

    /// As CodeNames::chain(), but corrected for an opener if its owner's code is found nearby.
    symbols::Chain chain(CodeNames::ModuleIndex module, std::uint64_t address) const;

private:
    using Address = std::pair<CodeNames::ModuleIndex, std::uint64_t>;

    const CodeNames& code_;
    std::map<Address, std::set<Address>> regions_;  ///< For each opener, the outlined functions that it has run.
};

}  // namespace mpisample::model

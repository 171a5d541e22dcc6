#pragma once

// GCC gives the call that opens an OpenMP region no place of its own in the debug information. It then seems to lie in
// whatever was inlined just before. The name of the region's function says whose it is.

#include <map>
#include <set>

#include "model/stack_map.hpp"

namespace mpisample::model {

class RegionOpeners {
public:
    /// Adds to `code` the addresses that chain() needs.
    RegionOpeners(const AddressTree& tree, CodeNames& code);

    /// As CodeNames::chain. An opener has that of the nearest code of the region's owner, if there is any.
    symbols::Chain chain(CodeNames::ModuleIndex module, std::uint64_t address) const;

private:
    using Address = std::pair<CodeNames::ModuleIndex, std::uint64_t>;

    const CodeNames& code_;
    std::map<Address, std::set<Address>> regions_;  ///< By opener.
};

}  // namespace mpisample::model

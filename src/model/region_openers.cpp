#include "model/region_openers.hpp"

#include <algorithm>

#include "runtimes/openmp.hpp"

namespace mpisample::model {
namespace {

constexpr std::uint64_t reach = 128;

/// Nearest first.
std::vector<std::uint64_t> addresses_around(std::uint64_t address) {
    std::vector<std::uint64_t> around{address};
    for (std::uint64_t distance = 1; distance <= std::min(reach, address); ++distance)
        around.insert(around.end(), {address + distance, address - distance});
    return around;
}

std::string_view owner_of(std::string_view function) {
    return function.substr(0, function.find(runtimes::openmp::gcc_region_infix));
}

}  // namespace

RegionOpeners::RegionOpeners(const AddressTree& tree, CodeNames& code) : code_(code) {
    const auto is_kind = [&](AddressTree::Id id, format::ModuleKind kind) {
        return id != AddressTree::root && tree[id].module < AddressTree::truncation_mark &&
               code.module(tree[id].module).kind == kind;
    };
    for (AddressTree::Id id = AddressTree::root + 1; id < tree.size(); ++id) {
        const AddressTree::Id label = tree[id].caller;
        if (!is_kind(label, format::ModuleKind::state) || !is_kind(id, format::ModuleKind::file) ||
            code.module(tree[label].module).name != runtimes::openmp::region_label)
            continue;
        AddressTree::Id opener = tree[label].caller;
        while (is_kind(opener, format::ModuleKind::profiler)) opener = tree[opener].caller;
        if (is_kind(opener, format::ModuleKind::file))
            regions_[{tree[opener].module, tree[opener].address}].emplace(tree[id].module, tree[id].address);
    }
    for (const auto& [opener, regions] : regions_) {
        for (const std::uint64_t address : addresses_around(opener.second)) code.add_address(opener.first, address);
    }
}

symbols::Chain RegionOpeners::chain(CodeNames::ModuleIndex module, std::uint64_t address) const {
    const symbols::Chain& stated = code_.chain(module, address);
    const auto found = regions_.find({module, address});
    // With several regions, this is not the real opener: it calls functions that enter the runtime by a tail call.
    if (found == regions_.end() || found->second.size() != 1) return stated;
    const auto [region_module, region_address] = *found->second.begin();
    const std::string_view region = code_.chain(region_module, region_address).front().unmarked_name();
    if (owner_of(region) == region) return stated;

    for (const std::uint64_t near : addresses_around(address)) {
        const symbols::Chain& chain = code_.chain(module, near);
        if (chain.front().function_start != stated.front().function_start) continue;
        const auto owner = std::find_if(chain.rbegin(), chain.rend(), [&](const symbols::Frame& frame) {
            return owner_of(frame.unmarked_name()) == owner_of(region);
        });
        if (owner != chain.rend()) return {chain.begin(), owner.base()};
    }
    return stated;
}

}  // namespace mpisample::model

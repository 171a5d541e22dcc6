#include "record/sampling/address_space.hpp"

#include <fmt/format.h>

#include "base/clock.hpp"
#include "unwind/initial_stack.hpp"

namespace mpisample::record {

void AddressSpace::map(CodeRegion region) {
    auto old = regions_.upper_bound(region.start);
    if (old != regions_.begin() && std::prev(old)->second.place.end > region.start) --old;
    while (old != regions_.end() && old->first < region.end) {
        Region covered = std::move(old->second);
        old = regions_.erase(old);
        if (covered.place.end > region.end) {
            Region& after = regions_[region.end] = covered;
            after.place.offset += region.end - covered.place.start;
            after.place.start = region.end;
        }
        if (covered.place.start < region.start) {
            covered.place.end = region.start;
            regions_[covered.place.start] = covered;
        }
    }
    const std::uint64_t start = region.start;
    regions_[start] = {std::move(region)};
}

void AddressSpace::clear() {
    regions_.clear();
    initial_sp_ = 0;
}

void AddressSpace::reload() {
    std::vector<CodeRegion> present = code_regions(pid_);
    if (present.empty()) return;  // The process has ended. Keep the old mappings for its last samples.
    clear();
    for (CodeRegion& region : present) map(std::move(region));
    reloaded_in_ = check_;
}

AddressSpace::Region* AddressSpace::region_at(std::uint64_t pc) {
    const auto after = regions_.upper_bound(pc);
    return after != regions_.begin() && pc < std::prev(after)->second.place.end ? &std::prev(after)->second : nullptr;
}

bool AddressSpace::describe(Region* region, unwind::Code& code) {
    if (region == nullptr) return false;
    if (region->module == nullptr) std::tie(region->module, region->bias) = catalog_.from_region(region->place, pid_);
    region->module->description.load_bias = region->bias;
    code = {region->module->number, region->bias, region->module->tables()};
    return code.module != ModuleCatalog::anonymous;
}

bool AddressSpace::find_recorded(std::uint64_t pc, unwind::Code& code) {
    constexpr std::int64_t pause_after_failed_search_ns = 100 * base::ns_per_ms;
    if (Region* region = region_at(pc)) return describe(region, code);
    if (base::monotonic_ns() < next_search_ns_) return false;
    for (CodeRegion& region : code_regions(pid_)) {
        if (region_at(region.start) == nullptr && region_at(region.end - 1) == nullptr) map(std::move(region));
    }
    if (region_at(pc) == nullptr) next_search_ns_ = base::monotonic_ns() + pause_after_failed_search_ns;
    return describe(region_at(pc), code);
}

bool AddressSpace::find_present(std::uint64_t pc, unwind::Code& code) {
    Region* region = region_at(pc);
    if (reloaded_in_ == check_ || (region != nullptr && region->checked_in == check_)) return describe(region, code);
    const bool unchanged =
        region != nullptr && (region->place.inode == 0 ||
                              region->place.path == link_target(fmt::format("/proc/{}/map_files/{:x}-{:x}", pid_,
                                                                            region->place.start, region->place.end)));
    if (unchanged) {
        region->checked_in = check_;
        return describe(region, code);
    }
    reload();
    return describe(region_at(pc), code);
}

std::uint64_t AddressSpace::bias_of(std::uint32_t module) const {
    for (const auto& [start, region] : regions_) {
        if (region.module != nullptr && region.module->number == module) return region.bias;
    }
    return 0;
}

bool AddressSpace::is_outermost(std::uint64_t sp) {
    if (initial_sp_ == 0) initial_sp_ = initial_stack_pointer(pid_);
    return unwind::is_initial_stack_pointer(sp, initial_sp_);
}

}  // namespace mpisample::record

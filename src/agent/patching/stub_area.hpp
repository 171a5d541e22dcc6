#pragma once

#include <cstdint>
#include <span>

#include "agent/loader/loaded_library.hpp"
#include "channel/patch_protocol.hpp"

namespace mpisample::agent::patching {

/// The memory that holds one module's plan. It is a plain value: release() is explicit.
class StubArea {
public:
    /// Maps writable memory from which jumps reach the module. False if there is none.
    bool reserve(const patch::PlanHeader& plan, std::uintptr_t bias);
    void release();

    std::span<std::uint8_t> image() const { return {memory_, plan_.image_size()}; }
    std::span<const patch::Site> sites() const { return part<patch::Site>(plan_.sites_offset(), plan_.site_count); }

    /// Fits the received image to this process, and makes it executable. `module` is the agent's number for it.
    bool link(std::uint32_t module);

    /// Why the site's jump cannot be written. `may_be_running` is whether another thread may be in the module.
    patch::Reason refusal_of(const patch::Site& site, bool may_be_running) const;

    /// Writes the jumps of the sites that are not refused. False if the code cannot be made writable.
    bool install(const LoadedLibrary& module, bool may_be_running) const;

    /// If `pc` is in a stub, turns both into what they would be without it. Fit for a signal handler.
    bool translate(std::uintptr_t& pc, std::uintptr_t& sp) const;

private:
    template <typename Item>
    std::span<const Item> part(std::size_t offset, std::size_t count) const {
        return {reinterpret_cast<const Item*>(memory_ + offset), count};
    }

    void write_jump(const patch::Site& site) const;

    std::uint8_t* memory_ = nullptr;
    std::uintptr_t bias_ = 0;
    patch::PlanHeader plan_{};
};

}  // namespace mpisample::agent::patching

#pragma once

#include <cstdint>
#include <span>

#include "agent/loader/loaded_library.hpp"
#include "channel/patch_protocol.hpp"

namespace mpisample::agent::patching {

/// The memory that holds one module's stubs and the rest of its plan. It has no destructor: call release().
class StubArea {
public:
    /// Maps writable memory within a jump's reach of the module. Returns false if there is none.
    bool reserve(const channel::patch::PlanHeader& plan, std::uintptr_t bias);
    void release();

    std::span<std::uint8_t> image() const { return {memory_, plan_.image_size()}; }
    std::span<const channel::patch::Site> sites() const {
        return part<channel::patch::Site>(plan_.sites_offset(), plan_.site_count);
    }

    /// Applies the fixups to the received image, and makes it executable. `module` is the agent's number for the
    /// module.
    bool link(std::uint32_t module);

    /// Why the site's jump cannot be written, or Reason::none. `may_be_running`: another thread may be in the module.
    channel::patch::Reason refusal_of(const channel::patch::Site& site, bool may_be_running) const;

    /// Writes the jumps of the sites that are not refused. False if the code cannot be made writable.
    bool install(const LoadedLibrary& module, bool may_be_running) const;

    /// If `pc` is in a stub, changes `pc` and `sp` to their values at the same point of the unpatched function, so that
    /// the stack can be unwound. It is async-signal-safe.
    bool translate(std::uintptr_t& pc, std::uintptr_t& sp) const;

private:
    template <typename Item>
    std::span<const Item> part(std::size_t offset, std::size_t count) const {
        return {reinterpret_cast<const Item*>(memory_ + offset), count};
    }

    void write_jump(const channel::patch::Site& site) const;

    std::uint8_t* memory_ = nullptr;
    std::uintptr_t bias_ = 0;
    channel::patch::PlanHeader plan_{};
};

}  // namespace mpisample::agent::patching

#pragma once

#include <link.h>

#include <array>
#include <cstdint>

#include "agent/loader/link_maps.hpp"
#include "unwind/walk.hpp"

namespace mpisample::agent {

/// Registers the executable in the channel and returns its module number. Call it once, before any CodeMap is used.
std::uint32_t register_program();

/// Finds the module that contains an address, without locks. It caches segments, and since the agent is not told of
/// dlclose, revalidates each once per stack walk. Each thread has its own. Valid when zero-filled.
class CodeMap {
public:
    /// Libraries may have been closed since the last walk, and others opened in their place.
    void begin_walk() { ++walk_; }

    bool find(std::uintptr_t pc, unwind::Code& code);

    /// Also find a library that the dynamic linker has mapped but not yet relocated.
    bool include_half_loaded;

private:
    struct Entry {
        std::uintptr_t start, size;
        std::uint64_t checked_in_walk;
        const link_map* map;
        const std::uint8_t* signature_at;  ///< Points to bytes that differ between builds, usually the build id.
        std::array<std::uint8_t, 8> signature;
        std::uint64_t checksum;
        std::uint64_t bias;
        std::uint32_t module;
        unwind::FrameTables tables;

        bool holds(std::uintptr_t pc) const { return pc - start < size; }
        unwind::Code code() const { return {module, bias, &tables}; }
    };

    Entry* remembered(std::uintptr_t pc);
    Entry* look_up(std::uintptr_t pc);
    static void fill(Entry& entry, const link_map& map, std::uintptr_t pc);

    static constexpr std::size_t capacity = 48;
    std::array<Entry, capacity> entries_;
    std::size_t filled_;
    std::size_t latest_;
    std::uint64_t walk_;
};

}  // namespace mpisample::agent

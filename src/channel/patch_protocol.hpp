#pragma once

// What the agent and the wrapper say to each other about one module, over one connection to a Unix socket:
//
//   agent:    Request
//   wrapper:  PlanHeader; the end, if nothing is chosen and there are no sites
//   agent:    Acceptance; the end, if it refuses or there are no sites
//   wrapper:  the plan's image
//   agent:    a Result for each site that it refuses, and last one for the whole module
//
// Both ends come from one build. Addresses are as the module's file states them.

#include <climits>
#include <cstddef>
#include <cstdint>

#include "arch/stub_layout.hpp"

namespace mpisample::patch {

/// Holds the name of the wrapper's socket, in the abstract namespace.
constexpr char socket_variable[] = "MPISAMPLE_INTERNAL_PATCH_SOCKET";

struct Request {
    std::uint64_t headers_hash;  ///< Of the program headers, so that a file replaced since it was loaded is noticed.
    std::uint64_t is_main_program;
    char loaded_path[PATH_MAX];  ///< As the loader names it.
    char real_path[PATH_MAX];
};

/// A stub is this header, an entrance that passes the header's address to the agent, and the function's displaced
/// instructions.
struct StubHeader {
    std::uint64_t function;  ///< 0 if it is not timed. The agent replaces any other value with its own name for it.
    bool begins_catch;       ///< The agent has to see this one called, whether or not the user chose it.
    bool is_used_by_agent;   ///< Calls that come from the agent itself are not to count.
    bool has_unwind_rules;
    std::uint8_t unused[5] = {};
};
static_assert(sizeof(StubHeader) == arch::stub_header_size);

struct Site {
    std::uint64_t address;
    std::uint64_t original_hash;  ///< Of the `length` displaced bytes.
    std::uint16_t length;
    std::uint16_t is_one_instruction;
    std::uint32_t stub;  ///< An offset into the code.
};

using arch::Fixup;
using arch::Mark;

/// The image is the code, the marks, the sites and the fixups. The code begins with a slot for the agent's entry point.
struct PlanHeader {
    std::uint64_t chosen;  ///< Counts the functions that are left alone too.
    std::uint64_t lowest_target;
    std::uint64_t highest_target;
    std::uint32_t code_size;
    std::uint32_t mark_count;
    std::uint32_t site_count;
    std::uint32_t fixup_count;

    std::size_t marks_offset() const { return code_size; }
    std::size_t sites_offset() const { return marks_offset() + mark_count * sizeof(Mark); }
    std::size_t fixups_offset() const { return sites_offset() + site_count * sizeof(Site); }
    std::size_t image_size() const { return fixups_offset() + fixup_count * sizeof(Fixup); }
};

/// Why a function is left alone.
enum class Reason : std::uint32_t {
    none,
    not_an_entry,
    too_short,
    undecodable,
    jumped_into,
    loop_at_start,
    unmovable_instruction,
    needs_its_caller,
    indirect_function,
    used_by_tracer,
    special_convention,
    relocated_code,
    code_changed,
    no_room_nearby,
    not_writable,
    shadow_stack,
    walks_its_stacks,
    thread_running,
};

struct Acceptance {
    std::uint64_t place;  ///< The bits of agent::locate() for an address in the module.
    Reason refusal;
    std::uint32_t unused;
};

struct Result {
    std::uint64_t site;
    Reason refusal;
    std::uint32_t unused;
};
constexpr std::uint64_t whole_module = UINT64_MAX;

}  // namespace mpisample::patch

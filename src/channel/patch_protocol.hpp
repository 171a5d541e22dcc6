#pragma once

// The protocol by which the agent gets a plan for patching one module's functions from the wrapper. Each module takes
// one connection to a Unix socket. A "site" is a function entry that is to be overwritten with a jump to a stub.
//
//   agent:    Request
//   wrapper:  PlanHeader. The exchange ends here if no function is chosen and there are no sites.
//   agent:    Acceptance. The exchange ends here if the agent refuses or there are no sites.
//   wrapper:  the plan's image
//   agent:    one Result for each site that it refuses, and finally one for the whole module
//
// Both ends come from the same build, so structs are sent as they are. Addresses are those of the module's ELF file.

#include <climits>
#include <cstddef>
#include <cstdint>

#include "arch/stub_layout.hpp"

namespace mpisample::channel::patch {

/// The environment variable that holds the name of the wrapper's socket, in the abstract namespace.
constexpr char socket_variable[] = "MPISAMPLE_INTERNAL_PATCH_SOCKET";

struct Request {
    std::uint64_t headers_hash;  ///< Of the program headers, so that a file replaced since it was loaded is noticed.
    std::uint64_t is_main_program;
    char loaded_path[PATH_MAX];  ///< As the dynamic linker names it, with symbolic links unresolved.
    char real_path[PATH_MAX];
};

/// A stub consists of this header, an entry sequence that passes the header's address to the agent, and the
/// instructions that the jump has displaced from the function.
struct StubHeader {
    /// 0 if the function is not timed. The agent replaces any other value with the function's id.
    std::uint64_t function;
    bool begins_catch;      ///< It is __cxa_begin_catch, which is hooked whether or not the user chose it.
    bool is_used_by_agent;  ///< The agent may call it too, and those calls must not be counted.
    bool has_unwind_rules;
    std::uint8_t unused[5] = {};
};
static_assert(sizeof(StubHeader) == arch::stub_header_size);

struct Site {
    std::uint64_t address;
    std::uint64_t original_hash;  ///< Of the `length` displaced bytes.
    std::uint16_t length;
    std::uint16_t is_one_instruction;
    std::uint32_t stub;  ///< The stub's offset in the plan's code.
};

using arch::Fixup;
using arch::Mark;

/// Describes the plan's image, which consists of the code, the marks, the sites and the fixups, in this order. The code
/// begins with one word that the agent fills with the address of its entry point.
struct PlanHeader {
    std::uint64_t chosen;  ///< How many functions the user chose, including those that cannot be patched.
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

/// Why a function is not patched. describe() in record/patching/plan.cpp has a text for each.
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
    std::uint64_t place;  ///< A base::PackedFrame for some address in the module, which gives its number.
    Reason refusal;
    std::uint32_t unused;
};

struct Result {
    std::uint64_t site;
    Reason refusal;
    std::uint32_t unused;
};
constexpr std::uint64_t whole_module = UINT64_MAX;

}  // namespace mpisample::channel::patch

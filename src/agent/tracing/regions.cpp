// The agent's side of the annotations in <mpisample.h> and the Fortran module: named regions, pause and resume.

#include <cstddef>
#include <iterator>

#include "agent/process/services.hpp"
#include "agent/tracing/call_tree.hpp"
#include "agent/tracing/connection.hpp"
#include "agent/tracing/names.hpp"
#include "agent/tracing/region_calls.hpp"

namespace mpisample::agent::tracing {
namespace {

/// These values are compiled into users' programs, so they must never change.
enum class Annotation : int { begin = 1, end = 2, pause = 3, resume = 4 };

struct OpenRegion {
    std::uint32_t name;
    std::uint16_t token;
    bool is_timed;
};

struct OpenRegions {
    OpenRegion stack[CallTree::max_open_regions];
    std::uint32_t count;
    std::uint32_t beyond_stack;

    std::uint32_t token_outside(std::uint32_t index) const { return index == 0 ? 0 : stack[index - 1].token; }
};

[[gnu::tls_model("initial-exec")]] constinit thread_local OpenRegions open_regions{};

Function region_function(std::uint32_t name) {
    return static_cast<Function>(shared::named_function(name));
}

/// Interns the region `name` inside the region `outer`, and returns its token. Returns `outer` if the table is full.
std::uint16_t region_token(shared::Control& control, std::uint64_t outer, std::uint32_t name) {
    constexpr std::size_t most_probes = 256;
    const std::uint64_t key = outer << 32 | (name + 1);
    for (std::size_t probe = 0; probe < most_probes; ++probe) {
        const std::size_t index = ((key * 0x9e3779b97f4a7c15 >> 48) + probe) % std::size(control.regions);
        std::uint64_t found = control.regions[index];
        if (found == 0 && control.regions[index].compare_exchange_strong(found, key)) found = key;
        if (found == key) return static_cast<std::uint16_t>(index + 1);
    }
    ++control.regions_without_token;
    return static_cast<std::uint16_t>(outer);
}

void begin_region(shared::Control& control, OpenRegions& regions, std::uint32_t name) {
    const bool is_timed = begin_traced_region(region_function(name));
    if (regions.count == std::size(regions.stack)) {
        if (is_timed) end_traced_region(region_function(name));
        ++regions.beyond_stack;
        ++control.regions_without_token;
        return;
    }
    const std::uint32_t index = regions.count++;
    regions.stack[index] = {name, region_token(control, regions.token_outside(index), name), is_timed};
    set_region(regions.stack[index].token);
}

/// Ends the innermost region of that name. Regions that began inside it stay open, and get new tokens.
void end_region(shared::Control& control, OpenRegions& regions, std::uint32_t name) {
    if (regions.beyond_stack > 0) {
        --regions.beyond_stack;
        return;
    }
    std::uint32_t after = regions.count;
    while (after > 0 && regions.stack[after - 1].name != name) --after;
    if (after == 0) {
        ++control.unmatched_region_ends;
        return;
    }
    if (regions.stack[after - 1].is_timed) end_traced_region(region_function(name));
    for (; after < regions.count; ++after) {
        OpenRegion& moved = regions.stack[after - 1] = regions.stack[after];
        moved.token = region_token(control, regions.token_outside(after - 1), moved.name);
    }
    set_region(regions.token_outside(--regions.count));
}

void annotate(Annotation annotation, std::string_view name) {
    shared::Control* found = control();
    if (found == nullptr) return;
    switch (annotation) {
        case Annotation::begin:
            return begin_region(*found, open_regions, place_name(found->names, format::FunctionKind::region, name));
        case Annotation::end:
            return end_region(*found, open_regions, place_name(found->names, format::FunctionKind::region, name));
        case Annotation::pause:
        case Annotation::resume:
            set_paused(PauseReason::program, annotation == Annotation::pause);
            return set_sampling_paused(annotation == Annotation::pause);
    }
}

}  // namespace
}  // namespace mpisample::agent::tracing

extern "C" [[gnu::visibility("default")]] void mpisample_annotate_v1(int annotation, const char* name,
                                                                     std::size_t length) {
    namespace tracing = mpisample::agent::tracing;
    tracing::annotate(static_cast<tracing::Annotation>(annotation), {name, length});
}

#include "agent/patching/modules.hpp"

#include <sys/auxv.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "agent/patching/stub_area.hpp"
#include "agent/patching/thunks.hpp"
#include "agent/patching/wrapper_link.hpp"
#include "agent/process/own_descriptors.hpp"
#include "agent/process/own_memory.hpp"
#include "agent/process/services.hpp"
#include "agent/tracing/machine.hpp"
#include "agent/tracing/tracing.hpp"
#include "base/hash.hpp"

namespace mpisample::agent::patching {
namespace {

using channel::patch::Reason;

struct TrackedModule {
    bool is_in_use = false;
    LoadedLibrary library;
    CallerCode code;
    StubArea stubs;
};

constexpr std::size_t most_modules = 4096;

// Only the thread that loads a library changes these. The sampler and traced calls read the modules at any time.
constinit TrackedModule* tracked_modules = nullptr;  // Mapped only in a run that patches.
constinit std::atomic<std::size_t> tracked_count = 0;
constinit channel::patch::Request plan_request{};

std::span<TrackedModule> all_tracked_modules() {
    const std::size_t count = tracked_count.load();
    return {tracked_modules, count};
}

std::uintptr_t some_code_in(const LoadedLibrary& module) {
    for (const Elf64_Phdr& segment : module.segments()) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) return module.bias() + segment.p_vaddr;
    }
    return 0;
}

/// False for a module that has no file: the vDSO.
bool describe_module(const LoadedLibrary& module, channel::patch::Request& request) {
    request.is_main_program = module.path()[0] == '\0';
    request.headers_hash = base::stable_hash(module.segments().data(), module.segments().size_bytes());
    const char* path = module.path();
    // If the program was started as `ld.so PROGRAM`, /proc/self/exe is the dynamic linker.
    if (request.is_main_program) path = getauxval(AT_BASE) != 0 ? "/proc/self/exe" : program_invocation_name;
    if (realpath(path, request.real_path) == nullptr) request.real_path[0] = '\0';
    if (request.is_main_program) path = request.real_path;
    std::memcpy(request.loaded_path, path, std::min<std::size_t>(std::strlen(path) + 1, PATH_MAX));
    return !module.holds(getauxval(AT_SYSINFO_EHDR));
}

Reason make_room(const LoadedLibrary& module, const channel::patch::PlanHeader& plan, StubArea& stubs) {
    if (arch::has_shadow_stack()) return Reason::shadow_stack;
    if (!prepare_thunks()) return Reason::not_writable;
    return stubs.reserve(plan, module.bias()) ? Reason::none : Reason::no_room_nearby;
}

void patch_module(const LoadedLibrary& module, StubArea& stubs, bool code_may_be_running) {
    if (!describe_module(module, plan_request)) return;
    const WrapperLink link;
    channel::patch::PlanHeader plan{};
    if (!link.send(plan_request) || !link.receive(&plan, sizeof plan)) return;
    if (plan.chosen == 0 && plan.site_count == 0) return;

    const base::PackedFrame place = locate(some_code_in(module));
    Reason refusal = plan.site_count != 0 ? make_room(module, plan, stubs) : Reason::none;
    if (!link.send(channel::patch::Acceptance{place.bits(), refusal, 0}) || refusal != Reason::none ||
        plan.site_count == 0)
        return;
    if (!link.receive(stubs.image().data(), stubs.image().size())) return stubs.release();

    for (const channel::patch::Site& site : stubs.sites()) {
        const Reason reason = stubs.refusal_of(site, code_may_be_running);
        if (reason != Reason::none) link.send(channel::patch::Result{site.address, reason, 0});
    }
    if (!stubs.link(place.module()) || !stubs.install(module, code_may_be_running)) refusal = Reason::not_writable;
    link.send(channel::patch::Result{channel::patch::whole_module, refusal, 0});
}

/// A free entry for a new module, after freeing those of unloaded ones. Null if there is no room.
TrackedModule* place_for(const LoadedLibrary& newcomer) {
    if (tracked_modules == nullptr)
        tracked_modules = static_cast<TrackedModule*>(map_private(most_modules * sizeof(TrackedModule)));
    if (tracked_modules == nullptr) return nullptr;
    const std::span known = all_tracked_modules();
    for (TrackedModule& module : known) {
        if (!module.is_in_use || !module.library.is_gone(newcomer)) continue;
        module.is_in_use = false;
        module.code = {};
        module.stubs.release();
    }
    const std::size_t place = std::ranges::find(known, false, &TrackedModule::is_in_use) - known.begin();
    if (place == most_modules) return nullptr;
    if (place == known.size()) ++tracked_count;
    return &tracked_modules[place];
}

}  // namespace

Caller caller_at(std::uintptr_t return_address) {
    for (const TrackedModule& module : all_tracked_modules()) {
        if (!module.code.holds(return_address - 1) || !module.library.is_still_loaded()) continue;
        // A coroutine's first return address can be the start of a function, with no call instruction before it.
        const bool has_rules =
            module.code.has_unwind_rules(return_address - 1) || module.code.has_unwind_rules(return_address);
        return has_rules ? Caller::ordinary : Caller::without_unwind_rules;
    }
    return Caller::generated;
}

}  // namespace mpisample::agent::patching

namespace mpisample::agent {

void tracing::patch_hooks::library_loaded(const LoadedLibrary& library, bool has_not_run) {
    if (!patching::WrapperLink::is_offered()) return;
    const AgentWork work;
    patching::TrackedModule* const module = patching::place_for(library);
    if (module == nullptr) return;
    module->is_in_use = true;
    module->library = library;
    module->code = patching::CallerCode(library);
    const auto patch = [&] { patching::patch_module(library, module->stubs, !has_not_run); };
    // Get the slot now. Otherwise locate() would register the helper thread of run_with_own_descriptors() in our place.
    channel::Slot* const slot = thread_slot();
    if (slot != nullptr) slot->is_patching = true;
    if (!run_with_own_descriptors(patch)) patch();
    if (slot != nullptr) slot->is_patching = false;
}

void hooks::leave_generated_code(std::uintptr_t& pc, std::uintptr_t& sp) {
    if (patching::is_in_thunk(pc)) {
        sp += arch::pushed_in_thunk(pc);
        pc = patching::true_return_of(pc) - 1;
        return;
    }
    for (const patching::TrackedModule& module : patching::all_tracked_modules()) {
        if (module.stubs.translate(pc, sp)) return;
    }
}

}  // namespace mpisample::agent

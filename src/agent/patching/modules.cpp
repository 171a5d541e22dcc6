#include "agent/patching/modules.hpp"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "agent/calls/machine.hpp"
#include "agent/calls/tracing.hpp"
#include "agent/own_descriptors.hpp"
#include "agent/own_memory.hpp"
#include "agent/patching/stub_area.hpp"
#include "agent/patching/thunks.hpp"
#include "agent/patching/wrapper_link.hpp"
#include "agent/services.hpp"
#include "base/hash.hpp"

namespace mpisample::agent::patching {
namespace {

using patch::Reason;

struct MetModule {
    const Elf64_Phdr* headers = nullptr;  ///< Tells it from all others that are loaded. Null in a free place.
    bool is_still_loaded = false;
    CallerCode code;
    StubArea stubs;
};

constexpr std::size_t most_modules = 4096;

// The loader's lock, which dl_iterate_phdr holds, guards these. The sampler reads the modules without it.
constinit MetModule* met_modules = nullptr;  // Mapped only in a run that patches.
constinit std::atomic<std::size_t> met_count = 0;
constinit patch::Request plan_request{};

/// Set while the modules are patched that another thread may be running. None can be in one that dlopen is loading.
constinit bool code_may_be_running = false;

std::span<MetModule> modules_met() {
    const std::size_t count = met_count.load();
    return {met_modules, count};
}

/// The folder has two links, and one for each thread.
bool has_other_threads() {
    struct stat status {};
    return system_call(SYS_newfstatat, AT_FDCWD, "/proc/self/task", &status, 0) == 0 && status.st_nlink > 3;
}

bool holds_address(const dl_phdr_info& module, const void* address) {
    return std::ranges::any_of(std::span(module.dlpi_phdr, module.dlpi_phnum), [&](const Elf64_Phdr& segment) {
        const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - module.dlpi_addr - segment.p_vaddr;
        return segment.p_type == PT_LOAD && offset < segment.p_memsz;
    });
}

std::uintptr_t some_code_in(const dl_phdr_info& module) {
    for (const Elf64_Phdr& segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) return module.dlpi_addr + segment.p_vaddr;
    }
    return 0;
}

/// False for a module that has no file: the vDSO.
bool describe_module(const dl_phdr_info& module, patch::Request& request) {
    request.is_main_program = module.dlpi_name[0] == '\0';
    request.headers_hash = base::stable_hash(module.dlpi_phdr, module.dlpi_phnum * sizeof(Elf64_Phdr));
    const char* path = module.dlpi_name;
    // A program that was started as an argument of the loader is not /proc/self/exe.
    if (request.is_main_program) path = getauxval(AT_BASE) != 0 ? "/proc/self/exe" : program_invocation_name;
    if (realpath(path, request.real_path) == nullptr) request.real_path[0] = '\0';
    if (request.is_main_program) path = request.real_path;
    std::memcpy(request.loaded_path, path, std::min<std::size_t>(std::strlen(path) + 1, PATH_MAX));
    return !holds_address(module, reinterpret_cast<const void*>(getauxval(AT_SYSINFO_EHDR)));
}

Reason make_room(const dl_phdr_info& module, const patch::PlanHeader& plan, StubArea& stubs) {
    if (arch::has_shadow_stack()) return Reason::shadow_stack;
    if (!prepare_thunks()) return Reason::not_writable;
    return stubs.reserve(plan, module.dlpi_addr) ? Reason::none : Reason::no_room_nearby;
}

void patch_module(const dl_phdr_info& module, StubArea& stubs) {
    if (holds_address(module, &met_count) || !describe_module(module, plan_request)) return;
    const WrapperLink link;
    patch::PlanHeader plan{};
    if (!link.send(plan_request) || !link.receive(&plan, sizeof plan)) return;
    if (plan.chosen == 0 && plan.site_count == 0) return;

    const base::PackedFrame place = locate(some_code_in(module));
    Reason refusal = plan.site_count != 0 ? make_room(module, plan, stubs) : Reason::none;
    if (!link.send(patch::Acceptance{place.bits(), refusal, 0}) || refusal != Reason::none || plan.site_count == 0)
        return;
    if (!link.receive(stubs.image().data(), stubs.image().size())) return stubs.release();

    for (const patch::Site& site : stubs.sites()) {
        const Reason reason = stubs.refusal_of(site, code_may_be_running);
        if (reason != Reason::none) link.send(patch::Result{site.address, reason, 0});
    }
    if (!stubs.link(place.module()) || !stubs.install(module, code_may_be_running)) refusal = Reason::not_writable;
    link.send(patch::Result{patch::whole_module, refusal, 0});
}

int mark_loaded(dl_phdr_info* module, std::size_t /*size*/, void* /*unused*/) {
    const auto known = modules_met();
    const auto found = std::ranges::find(known, module->dlpi_phdr, &MetModule::headers);
    if (found != known.end()) found->is_still_loaded = true;
    return 0;
}

int meet_if_new(dl_phdr_info* module, std::size_t /*size*/, void* /*unused*/) {
    const auto known = modules_met();
    if (std::ranges::count(known, module->dlpi_phdr, &MetModule::headers) != 0) return 0;
    const std::size_t place = std::ranges::find(known, nullptr, &MetModule::headers) - known.begin();
    if (place == most_modules) return 1;
    if (place == known.size()) ++met_count;
    met_modules[place].headers = module->dlpi_phdr;
    met_modules[place].code = CallerCode(*module);
    const auto patch = [&] { patch_module(*module, met_modules[place].stubs); };
    channel::Slot* const slot = thread_slot();  // Or locate() would take up the thread that stands in for this one.
    if (slot != nullptr) slot->is_patching = true;
    if (!run_with_own_descriptors(patch)) patch();
    if (slot != nullptr) slot->is_patching = false;
    return 0;
}

/// Runs once, as a callback, only in order to hold the loader's lock from start to end.
int update_modules(dl_phdr_info* /*module*/, std::size_t /*size*/, void* /*unused*/) {
    dl_iterate_phdr(mark_loaded, nullptr);
    for (MetModule& module : modules_met()) {
        if (std::exchange(module.is_still_loaded, false)) continue;
        module.headers = nullptr;
        module.code = {};
        module.stubs.release();
    }
    dl_iterate_phdr(meet_if_new, nullptr);
    return 1;
}

}  // namespace

void patch_new_modules() {
    dl_iterate_phdr(update_modules, nullptr);
}

Caller caller_at(std::uintptr_t return_address) {
    for (const MetModule& module : modules_met()) {
        if (!module.code.holds(return_address - 1)) continue;
        // A coroutine returns to the first byte of a function, with no call before it.
        const bool has_rules =
            module.code.has_unwind_rules(return_address - 1) || module.code.has_unwind_rules(return_address);
        return has_rules ? Caller::ordinary : Caller::without_unwind_rules;
    }
    return Caller::generated;
}

}  // namespace mpisample::agent::patching

namespace mpisample::agent {

void tracing::patch_hooks::process_started() {
    if (!patching::WrapperLink::is_offered() || patching::met_modules != nullptr) return;
    const AgentWork work;
    void* const memory = map_private(patching::most_modules * sizeof(patching::MetModule));
    if (memory == nullptr) return;
    patching::met_modules = static_cast<patching::MetModule*>(memory);
    patching::code_may_be_running = patching::has_other_threads();
    patching::patch_new_modules();
    patching::code_may_be_running = false;
}

void hooks::leave_generated_code(std::uintptr_t& pc, std::uintptr_t& sp) {
    if (patching::is_in_thunk(pc)) {
        sp += arch::pushed_in_thunk(pc);
        pc = patching::true_return_of(pc) - 1;
        return;
    }
    for (const patching::MetModule& module : patching::modules_met()) {
        if (module.stubs.translate(pc, sp)) return;
    }
}

}  // namespace mpisample::agent

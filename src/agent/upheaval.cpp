#include "mpisample/agent/upheaval.hpp"

#include <sys/syscall.h>

#include <algorithm>
#include <atomic>

#include "mpisample/agent/next.hpp"
#include "mpisample/agent/process.hpp"
#include "mpisample/agent/relocations.hpp"
#include "mpisample/agent/sampled_thread.hpp"
#include "mpisample/agent/x86_64.hpp"
#include "mpisample/base/clock.hpp"

namespace mpisample::agent {
namespace {

// Each side counts itself before it looks at the other, so at least one of them sees the other.
std::atomic<int> upheavals, calm_holders;
std::atomic<std::int64_t> last_upheaval_ns;

}  // namespace

Upheaval::Upheaval() : is_own_process_(this_process.channel != nullptr && this_process.is_own()) {
    if (!is_own_process_) return;
    if (current_thread != nullptr) current_thread->return_to_signals();
    ++upheavals;
    // Not sched_yield: a real-time thread would keep the CPU from the holder.
    const timespec pause = base::to_timespec(20'000);
    while (calm_holders != 0) system_call(SYS_nanosleep, &pause, nullptr);
}

Upheaval::~Upheaval() {
    if (!is_own_process_) return;
    const std::int64_t now = base::monotonic_ns();
    for (std::int64_t last = last_upheaval_ns; last < now && !last_upheaval_ns.compare_exchange_weak(last, now);) {
    }
    --upheavals;
}

Calm::Calm() {
    ++calm_holders;
    since_ns_ = upheavals != 0 || _r_debug.r_state == r_debug::RT_DELETE ? INT64_MAX : last_upheaval_ns.load();
}

Calm::~Calm() {
    --calm_holders;
}

void Calm::forget_holders() {
    calm_holders = 0;
}

MPISAMPLE_INTERPOSE int dlclose(void* library) noexcept {
    const Upheaval upheaval;
    return next().dlclose(library);
}

/// A library calls this after its ordinary destructors, so it also shows an unloading that passes our dlclose by.
// NOLINTNEXTLINE(bugprone-reserved-identifier): the ABI gives the name.
MPISAMPLE_INTERPOSE void __cxa_finalize(void* library) noexcept {
    next().finalize(library);
    const Upheaval upheaval;
}

bool announces_its_end(const link_map& library) {
    const auto own = reinterpret_cast<std::uintptr_t>(&__cxa_finalize);
    const auto entries = read_relocations(library.l_addr, library.l_ld).entries;
    return std::any_of(entries.begin(), entries.end(), [&](const ElfW(Rela) & relocation) {
        return ELF64_R_TYPE(relocation.r_info) == R_X86_64_GLOB_DAT &&
               *reinterpret_cast<const std::uintptr_t*>(library.l_addr + relocation.r_offset) == own;
    });
}

}  // namespace mpisample::agent

#include "agent/process/process.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <csignal>

#include "agent/process/services.hpp"
#include "arch/system_call.hpp"
#include "channel/environment.hpp"

namespace mpisample::agent {
namespace {

constinit thread_local bool is_spawning = false;

}  // namespace

constinit Process this_process;
constinit thread_local channel::Slot* own_slot = nullptr;

bool Process::is_own() const {
    return system_call(SYS_getpid) == pid;
}

const char* setting(std::string_view name) {
    return channel::find_variable(this_process.settings.data(), name);
}

void wake_wrapper() {
    ++this_process.channel->requests;
    system_call(SYS_futex, &this_process.channel->requests, FUTEX_WAKE, 1);
}

Spawning::Spawning() {
    is_spawning = true;
}

Spawning::~Spawning() {
    is_spawning = false;
}

bool Spawning::is_under_way() {
    return is_spawning;
}

AllSignalsBlocked::AllSignalsBlocked() {
    const std::uint64_t all = ~0UL;
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask_before_, sizeof all);
}

AllSignalsBlocked::~AllSignalsBlocked() {
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &mask_before_, nullptr, sizeof mask_before_);
}

}  // namespace mpisample::agent

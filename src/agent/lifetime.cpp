// The agent's life in one process: connecting, fork and exit.

#include "agent/lifetime.hpp"

#include <sys/syscall.h>

#include <cstring>

#include "agent/process/activity.hpp"
#include "agent/process/channel_access.hpp"
#include "agent/process/next.hpp"
#include "agent/process/own_memory.hpp"
#include "agent/process/process.hpp"
#include "agent/process/services.hpp"
#include "agent/sampling/sampled_thread.hpp"
#include "agent/sampling/signals.hpp"
#include "agent/stacks/code_map.hpp"
#include "arch/system_call.hpp"
#include "channel/environment.hpp"

namespace mpisample::agent {

namespace {

std::atomic<bool> connection_tried;

/// The settings are copied because a program that sets its process title overwrites its initial environment strings.
void copy_settings() {
    static std::array<char, 8192> text;
    char* end = text.data();
    for (char*& entry : this_process.settings) {
        if (entry == nullptr) return;
        const std::size_t size = std::strlen(entry) + 1;
        if (size > static_cast<std::size_t>(text.end() - end)) continue;
        entry = static_cast<char*>(std::memcpy(end, entry, size));
        end += size;
    }
}

void report_exit(int /*status*/, void* /*unused*/) {
    if (current_thread != nullptr && this_process.is_own()) current_thread->report_exit();
}

/// Ends only tracing. Sampling continues through the destructors of the other libraries.
[[gnu::destructor]] void end_tracing() {
    if (current_thread != nullptr && this_process.is_own()) hooks::thread_ending();
}

}  // namespace

bool connect() {
    // There is no environment yet while a sanitizer starts up.
    if (connection_tried.load(std::memory_order_relaxed) || environ == nullptr || connection_tried.exchange(true)) {
        return this_process.is_recording();
    }
    if (channel::find_variable(environ, channel::path_setting) == nullptr) return false;
    const int saved_errno = errno;
    channel::extract(environ, this_process.settings);
    copy_settings();
    this_process.linker = channel::own_dynamic_linker();
    if (channel::Channel* shared = open_channel()) {
        this_process.pid = static_cast<pid_t>(system_call(SYS_getpid));
        this_process.pid_namespace = own_pid_namespace();
        this_process.channel = shared;
        this_process.program = register_program();
        install_sampling_handler();
        SampledThread::start_with_first();
    }
    errno = saved_errno;
    return this_process.is_recording();
}

void watch_process() {
    pthread_atfork(nullptr, nullptr, continue_in_child);
    // Exit handlers run in reverse order. This one precedes the program's and the dynamic linker's, so it runs last.
    on_exit(report_exit, nullptr);
}

void continue_in_child() {
    if (system_calls_are_forbidden) return;
    if (this_process.is_own() && system_call(SYS_getppid) != 0) return;
    Activity::under_way = 0;  // The threads that were counted are the parent's.
    const bool is_visible = follow_into_pid_namespace();
    this_process.pid = static_cast<pid_t>(system_call(SYS_getpid));
    forget_queues();
    own_slot = nullptr;
    if (current_thread != nullptr) current_thread->restart_after_fork(is_visible && !Spawning::is_under_way());
    if (!is_visible) this_process.channel = nullptr;
    hooks::forked();
}

void set_sampling_paused(bool paused) {
    if (!connect()) return;
    this_process.paused = paused;
    channel::Channel& shared = *this_process.channel;
    for (channel::Slot& slot : shared.touched_slots()) {
        if (this_process.owns(slot)) slot.paused = paused;
    }
}

MPISAMPLE_INTERPOSE void _exit(int status) {
    end_tracing();
    report_exit(status, nullptr);
    next().exit_at_once(status);
    __builtin_unreachable();
}

MPISAMPLE_INTERPOSE void _Exit(int status) noexcept {
    _exit(status);
}

}  // namespace mpisample::agent

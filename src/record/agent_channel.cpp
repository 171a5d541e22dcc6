#include "record/agent_channel.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <random>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/limits.hpp"
#include "channel/descriptor_message.hpp"
#include "channel/environment.hpp"
#include "channel/patch_socket.hpp"
#include "record/sampling/rate.hpp"

namespace mpisample::record {
namespace {

std::string path_through_proc(const base::Descriptor& file) {
    return fmt::format("/proc/{}/fd/{}", getpid(), file.get());
}

}  // namespace

void AgentChannel::prepare(const Plan& plan, const std::string& library_name,
                           const std::vector<std::pair<std::string, std::string>>& further_settings) {
    const std::string library = preloadable_path(library_name);
    channel::Channel& channel = shared();
    channel.magic = channel::magic;
    channel.token = channel::id_of_file(path_through_proc(file_).c_str()).inode;
    std::ranges::transform(channel::container_marks, channel.surroundings.marks.begin(), channel::id_of_file);
    channel.surroundings.library = channel::id_of_file(library.c_str());
    channel.surroundings.pid_namespace = channel::id_of_file("/proc/self/ns/pid").inode;
    channel.file_size = file_size_;
    channel.slot_count = slot_count_;
    channel.settings = {plan.period_ns, kernel_tick_ns(), 0, plan.perf_allowed, plan.timers_defer};
    channel.interval_ns = plan.interval_ns(plan.least_stride);

    settings_ = {fmt::format("{}={}", channel::path_setting, path_through_proc(file_)),
                 fmt::format("{}={}", channel::socket_setting, open_socket()),
                 fmt::format("{}={}", channel::token_setting, channel.token),
                 fmt::format("{}={}", channel::library_setting, library)};
    for (const auto& [name, value] : further_settings) settings_.push_back(fmt::format("{}={}", name, value));
    std::vector<char*> settings(settings_.size() + 1);
    std::transform(settings_.begin(), settings_.end(), settings.begin(), [](std::string& text) { return text.data(); });
    environment_.resize(channel::injection_size(environ, settings.data()));
    channel::inject(environ, settings.data(), environment_);
}

/// Returns the socket's name. Its SIGIO is directed at the calling thread rather than the process, so that it cannot
/// merge with a pending SIGIO that has to be forwarded to the program.
std::string AgentChannel::open_socket() {
    std::random_device random;
    std::string name = fmt::format("mpisample-channel-{:08x}{:08x}", random(), random());
    const sockaddr_un address = channel::abstract_address(name);
    const f_owner_ex owner{F_OWNER_TID, static_cast<pid_t>(syscall(SYS_gettid))};
    socket_ = base::Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (!socket_ || bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        fcntl(socket_.get(), F_SETOWN_EX, &owner) != 0 || fcntl(socket_.get(), F_SETFL, O_NONBLOCK | O_ASYNC) != 0 ||
        listen(socket_.get(), SOMAXCONN) != 0) {
        throw base::Error(fmt::format("cannot open a local socket for the agent: {}.", base::errno_text(errno)));
    }
    return name;
}

void AgentChannel::serve_connections() const {
    while (const base::Descriptor agent{accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
        channel::DescriptorMessage message(file_.get());
        if (channel::patch::peer_is_same_user(agent.get()))
            sendmsg(agent.get(), message.header(), MSG_DONTWAIT | MSG_NOSIGNAL);
    }
}

void AgentChannel::await_request(std::int64_t timeout_ns) {
    const timespec timeout = base::to_timespec(timeout_ns);
    if (timeout_ns > 0) syscall(SYS_futex, &shared().requests, FUTEX_WAIT, requests_seen_, &timeout);
    requests_seen_ = shared().requests;
}

void AgentChannel::wake() const {
    ++shared().requests;
    syscall(SYS_futex, &shared().requests, FUTEX_WAKE, 1);
}

void AgentChannel::answer(channel::Slot& slot, channel::EventState state) {
    slot.event = state;
    syscall(SYS_futex, &slot.event, FUTEX_WAKE, 1);
}

base::Mapping AgentChannel::map(channel::Part part) const {
    return part.end() <= file_size_ ? base::Mapping::shared(file_.get(), part.size, part.offset) : base::Mapping();
}

bool AgentChannel::blank(channel::Part part) const {
    return fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(part.offset),
                     static_cast<off_t>(part.size)) == 0;
}

AgentChannel::AgentChannel() {
    // The memory counts against `ulimit -f` as a file, and against our `ulimit -v`. Under such limits use fewer slots,
    // so that their queues leave most of the room to the other parts.
    const std::uint64_t largest_file = base::soft_limit(RLIMIT_FSIZE);
    const std::uint64_t allowed = std::min(largest_file / 4, base::soft_limit(RLIMIT_AS) / 16);
    constexpr std::uint32_t fewest_slots = 8;
    while (slot_count_ > fewest_slots && channel::queue_part(slot_count_).offset > allowed) slot_count_ /= 2;
    const std::uint64_t queues_end = channel::queue_part(slot_count_).offset;
    file_size_ = std::clamp(largest_file, queues_end, channel::calls_part(slot_count_, slot_count_).offset);
    file_ = base::memory_file();
    if (file_ && ftruncate(file_.get(), static_cast<off_t>(file_size_)) == 0) memory_ = map({0, queues_end});
    if (memory_) return;
    if (errno == ENOSYS) throw base::Error("the agent needs memfd_create, which came with Linux 3.17.");
    throw base::Error(fmt::format("cannot make memory to share with the agent: {}. Raise `ulimit {}`.",
                                  base::errno_text(errno),
                                  errno == EFBIG    ? "-f"
                                  : errno == EMFILE ? "-n"
                                                    : "-v"));
}

std::string AgentChannel::preloadable_path(const std::string& library_name) {
    const auto path = find_library(library_name);
    if (!path) throw base::Error(explain_missing_library(library_name));
    // LD_PRELOAD has no way to quote these characters, so such a path is replaced with one through /proc.
    if (path->find_first_of(" :$") == std::string::npos) return *path;
    library_ = base::open_for_reading(*path);
    return path_through_proc(library_);
}

}  // namespace mpisample::record

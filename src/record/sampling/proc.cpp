#include "record/sampling/proc.hpp"

#include <dirent.h>
#include <fmt/format.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstring>
#include <memory>

#include "base/clock.hpp"
#include "base/text.hpp"
#include "channel/loadable.hpp"

namespace mpisample::record {
namespace {

std::string_view next_field(std::string_view& text, char separator = ' ') {
    const std::string_view field = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(text.size(), field.size() + 1));
    return field;
}

std::uint64_t number_in(std::string_view field, int radix = 10) {
    if (field.starts_with("0x")) field.remove_prefix(2);
    return base::parse_integer<std::uint64_t>(base::trim(field), radix).value_or(0);
}

/// Fields are numbered as in proc(5). The second, the program's name, may hold anything.
std::uint64_t stat_field(std::string_view text, int number) {
    text.remove_prefix(std::min(text.size(), text.rfind(')') + 2));
    for (int field = 3; field < number; ++field) next_field(text);
    return number_in(next_field(text));
}

/// Whether to keep the file open for the next read. Half of the descriptor limit is left for everything else.
bool may_keep(const base::Descriptor& file) {
    static const long limit = sysconf(_SC_OPEN_MAX);
    return file.get() < limit / 2;
}

}  // namespace

ThreadProbe::ThreadProbe(pid_t pid, pid_t tid) : folder_(fmt::format("/proc/{}/task/{}/", pid, tid)) {}

std::string_view ThreadProbe::read(const char* name, base::Descriptor& kept, std::span<char> buffer) {
    if (!kept) kept = base::open_for_reading(folder_ + name);
    const ssize_t size = kept ? pread(kept.get(), buffer.data(), buffer.size(), 0) : -1;
    if (size < 0 && (errno == ESRCH || errno == ENOENT)) gone_ = errno == ESRCH || access(folder_.c_str(), F_OK) != 0;
    if (!may_keep(kept)) kept = base::Descriptor();
    return {buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

std::optional<SchedulerTimes> ThreadProbe::times() {
    std::array<char, 96> buffer;
    std::string_view text = read("schedstat", schedstat_, buffer);
    const SchedulerTimes times{static_cast<std::int64_t>(number_in(next_field(text))),
                               static_cast<std::int64_t>(number_in(next_field(text))), number_in(text)};
    if (times.turns != 0) return times;
    const auto coarse = gone_ ? std::nullopt : ticks();
    return coarse ? std::optional(SchedulerTimes{coarse->user_ns + coarse->system_ns, 0, 0}) : std::nullopt;
}

std::optional<TickTimes> ThreadProbe::ticks() {
    static const std::int64_t tick_ns = base::ns_per_second / sysconf(_SC_CLK_TCK);
    std::array<char, 512> buffer;
    base::Descriptor file;
    const std::string_view text = read("stat", file, buffer);
    if (text.empty()) return std::nullopt;
    return TickTimes{static_cast<std::int64_t>(stat_field(text, 14)) * tick_ns,
                     static_cast<std::int64_t>(stat_field(text, 15)) * tick_ns};
}

bool ThreadProbe::is_exiting() {
    constexpr std::uint64_t exiting_flag = 4;  // The kernel's PF_EXITING.
    std::array<char, 512> buffer;
    base::Descriptor file;
    const std::string_view text = read("stat", file, buffer);
    return text.empty() || (stat_field(text, 9) & exiting_flag) != 0;
}

std::optional<SleepState> ThreadProbe::sleep_state() {
    // Large, since lists of groups, CPUs and memory nodes come before the count of switches.
    std::array<char, 16384> buffer;
    const std::string_view status = read("status", status_, buffer);
    const auto value_of = [&](std::string_view key) {
        const std::size_t found = status.find(key);
        std::string_view rest = found == std::string_view::npos ? "" : status.substr(found + key.size());
        return next_field(rest, '\n');
    };
    const std::string_view state = value_of("\nState:\t"), sleeps = value_of("\nvoluntary_ctxt_switches:");
    if (state.empty() || sleeps.empty()) return std::nullopt;
    return SleepState{state.front() != 'R', number_in(sleeps)};
}

std::optional<SleepingPlace> ThreadProbe::sleeping_place() {
    std::array<char, 256> buffer;
    const auto fields = base::split(read("syscall", syscall_, buffer), ' ');
    if (fields.size() < 3) return std::nullopt;
    return SleepingPlace{number_in(fields[fields.size() - 2], 16), number_in(fields.back(), 16),
                         fields.size() > 3 ? static_cast<std::int64_t>(number_in(fields[1], 16)) : -1};
}

std::vector<CodeRegion> code_regions(pid_t pid) {
    const std::string maps = base::read_file(fmt::format("/proc/{}/maps", pid)).value_or("");
    std::vector<CodeRegion> regions;
    for (std::string_view line : base::split(maps, '\n')) {
        CodeRegion region;
        region.start = number_in(next_field(line, '-'), 16);
        region.end = number_in(next_field(line), 16);
        if (next_field(line).find('x') == std::string_view::npos) continue;
        region.offset = number_in(next_field(line), 16);
        next_field(line);  // The device.
        region.inode = number_in(next_field(line));
        region.path = line.substr(std::min(line.size(), line.find_first_not_of(' ')));
        regions.push_back(std::move(region));
    }
    return regions;
}

std::vector<pid_t> threads_of(pid_t pid) {
    std::vector<pid_t> threads;
    const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(fmt::format("/proc/{}/task", pid).c_str()), closedir);
    while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
        if (const auto tid = base::parse_integer<pid_t>(entry->d_name)) threads.push_back(*tid);
    }
    return threads;
}

std::vector<pid_t> children_of(pid_t pid, pid_t tid) {
    const std::string text = base::read_file(fmt::format("/proc/{}/task/{}/children", pid, tid)).value_or("");
    std::vector<pid_t> children;
    for (const std::string_view field : base::split(text, ' ')) {
        if (const auto child = base::parse_integer<pid_t>(field)) children.push_back(*child);
    }
    return children;
}

std::size_t read_memory(pid_t tid, std::uint64_t address, std::span<std::uint8_t> out) {
    const iovec here{out.data(), out.size()};
    const iovec there{reinterpret_cast<void*>(address), out.size()};
    ssize_t size = process_vm_readv(tid, &here, 1, &there, 1, 0);
    if (size < 0 && errno != EFAULT) {
        // Containers' seccomp filters often forbid that call.
        const base::Descriptor memory = base::open_for_reading(fmt::format("/proc/{}/mem", tid));
        size = pread(memory.get(), out.data(), out.size(), static_cast<off_t>(address));
    }
    return size > 0 ? static_cast<std::size_t>(size) : 0;
}

std::vector<std::string> command_of(pid_t pid) {
    const std::string text = base::read_file(fmt::format("/proc/{}/cmdline", pid)).value_or("");
    const auto words = base::split(text, '\0');
    return {words.begin(), words.end() - 1};
}

std::string process_name(pid_t pid) {
    return std::string(base::trim(base::read_file(fmt::format("/proc/{}/comm", pid)).value_or("")));
}

bool is_in_container(pid_t pid) {
    return std::ranges::any_of(std::array{"root", "ns/mnt", "ns/user", "ns/pid"}, [&](const char* link) {
        const std::string theirs = link_target(fmt::format("/proc/{}/{}", pid, link));
        return !theirs.empty() && theirs != link_target(fmt::format("/proc/self/{}", link));
    });
}

pid_t number_in_container(pid_t pid, pid_t tid) {
    const std::string status = base::read_file(fmt::format("/proc/{}/task/{}/status", pid, tid)).value_or("");
    const std::size_t start = status.find("\nNSpid:");
    if (start == std::string::npos) return 0;
    std::string_view rest = std::string_view(status).substr(start + 1);
    const std::string_view numbers = next_field(rest, '\n');  // From the outermost namespace to its own.
    return static_cast<pid_t>(number_in(numbers.substr(numbers.rfind('\t') + 1)));
}

std::string path_through_root_of(pid_t pid, std::string_view path) {
    // After a chroot, the maps show a path from the old root. perf's records and the agent give it from the new one.
    const std::string link = fmt::format("/proc/{}/root", pid), root = link_target(link);
    if (root.size() > 1 && path.starts_with(root + '/')) path.remove_prefix(root.size());
    return link + std::string(path);
}

bool was_started_with(pid_t pid, std::string_view variable) {
    const std::string environment = '\0' + base::read_file(fmt::format("/proc/{}/environ", pid)).value_or("");
    return environment.find('\0' + std::string(variable) + '=') != std::string::npos;
}

std::string link_target(const std::string& path) {
    std::array<char, PATH_MAX> target{};
    const ssize_t size = readlink(path.c_str(), target.data(), target.size());
    return {target.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

std::uint64_t initial_stack_pointer(pid_t pid) {
    return stat_field(base::read_file(fmt::format("/proc/{}/stat", pid)).value_or(""), 28);
}

std::string_view without_deleted_mark(std::string_view path) {
    constexpr std::string_view mark = " (deleted)";
    return path.ends_with(mark) ? path.substr(0, path.size() - mark.size()) : path;
}

std::string file_name(std::string_view path) {
    return std::string(without_deleted_mark(base::base_name(path)));
}

bool is_32_bit(const std::string& program_file) {
    return channel::judge_program(program_file.c_str(), channel::own_dynamic_linker()) == channel::Verdict::is_32_bit;
}

}  // namespace mpisample::record

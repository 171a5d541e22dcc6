#pragma once

// What /proc tells an unprivileged parent about its descendants. See proc(5).

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.hpp"

namespace mpisample::record {

struct SchedulerTimes {
    std::int64_t cpu_ns = 0;
    std::int64_t waiting_ns = 0;  ///< Time spent on a run queue. A wait is added only when it ends.
    std::uint64_t turns = 0;      ///< How often it has been scheduled in. 0 if the kernel keeps no such statistics.
    bool operator==(const SchedulerTimes&) const = default;
};

/// User and system time from /proc/PID/stat, in steps of 10 ms.
struct TickTimes {
    std::int64_t user_ns = 0;
    std::int64_t system_ns = 0;
};

struct SleepState {
    bool asleep = false;
    std::uint64_t sleeps = 0;  ///< Its total of voluntary context switches.
};

struct SleepingPlace {
    std::uint64_t sp = 0;  ///< 0 for a thread that has exited.
    std::uint64_t pc = 0;
    std::int64_t call_argument = -1;  ///< The first argument of its system call, or -1 if it is in none.
};

class ThreadProbe {
public:
    ThreadProbe(pid_t pid, pid_t tid);

    std::optional<SchedulerTimes> times();
    std::optional<TickTimes> ticks();

    /// This takes far longer to read than times().
    std::optional<SleepState> sleep_state();

    /// Nothing while the thread runs or waits for a CPU, or if we lack ptrace access to it.
    std::optional<SleepingPlace> sleeping_place();

    /// Tells a real exit from the other case in which the kernel ends a thread's perf events: a set-id exec.
    bool is_exiting();

    /// A read has found that the thread no longer exists.
    bool is_gone() const { return gone_; }

private:
    std::string_view read(const char* name, base::Descriptor& kept, std::span<char> buffer);

    std::string folder_;
    base::Descriptor schedstat_, syscall_, status_;
    bool gone_ = false;
};

struct CodeRegion {
    std::uint64_t start = 0, end = 0, offset = 0, inode = 0;
    std::string path;  ///< Empty for anonymous memory.
};

std::vector<CodeRegion> code_regions(pid_t pid);
std::vector<pid_t> threads_of(pid_t pid);
std::vector<pid_t> children_of(pid_t pid, pid_t tid);

/// Gives how many bytes could be read.
std::size_t read_memory(pid_t tid, std::uint64_t address, std::span<std::uint8_t> out);

/// The process's arguments, or none if it is gone.
std::vector<std::string> command_of(pid_t pid);

/// The name that `ps` shows. Unlike /proc/PID/exe, it is readable for any process.
std::string process_name(pid_t pid);

/// Whether the process has another root, or another mount, user or pid namespace, than this one.
bool is_in_container(pid_t pid);

/// The id that a thread has in its own pid namespace, or 0 if it is gone.
pid_t number_in_container(pid_t pid, pid_t tid);

/// A path by which the wrapper can open a file of process `pid`. `path` is as that process or its maps name the file.
std::string path_through_root_of(pid_t pid, std::string_view path);

/// Whether the process was started with this variable in its environment.
bool was_started_with(pid_t pid, std::string_view variable);

/// Empty or 0 if the process is gone.
std::string link_target(const std::string& path);
std::uint64_t initial_stack_pointer(pid_t pid);

/// The last part of a path, without the kernel's mark for a deleted file.
std::string file_name(std::string_view path);
std::string_view without_deleted_mark(std::string_view path);

/// For a script, this tests its interpreter. False if the file cannot be read.
bool is_32_bit(const std::string& program_file);

}  // namespace mpisample::record

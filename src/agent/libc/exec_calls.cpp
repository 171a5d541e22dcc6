// Interposes exec, posix_spawn, system and popen, to preload the agent into every program that this one starts. These
// functions can run after a vfork or on a small stack, so they build their data in Scratch memory.

#include "agent/libc/exec_calls.hpp"

#include <alloca.h>
#include <fcntl.h>
#include <paths.h>
#include <sys/syscall.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <cstdarg>
#include <cstring>

#include "agent/loader/link_maps.hpp"
#include "agent/process/channel_access.hpp"
#include "agent/process/next.hpp"
#include "agent/process/own_descriptors.hpp"
#include "agent/process/process.hpp"
#include "agent/process/scratch.hpp"
#include "agent/process/services.hpp"
#include "agent/sampling/signals.hpp"
#include "arch/cpu.hpp"
#include "arch/system_call.hpp"
#include "channel/environment.hpp"
#include "channel/loadable.hpp"

namespace mpisample::agent {
namespace {

using channel::Variables;

/// If the effective ids differ from the real ones, the dynamic linker ignores the agent, and the agent's variables
/// would stay in the new program's environment.
bool has_plain_ids() {
    return system_call(SYS_getuid) == system_call(SYS_geteuid) && system_call(SYS_getgid) == system_call(SYS_getegid);
}

/// How a call names the file to run.
struct Target {
    const char* path;
    bool is_searched = false;
    int folder = AT_FDCWD;  ///< The dirfd of execveat. With an empty path, it is the program's file itself.
};

channel::Verdict judge(const Target& target) {
    if (target.is_searched)
        return channel::judge_program_by_name(target.path, channel::find_variable(environ, "PATH"),
                                              this_process.linker);
    if (target.folder == AT_FDCWD || target.path[0] == '/')
        return channel::judge_program(target.path, this_process.linker);
    constexpr std::string_view descriptors = "/proc/self/fd/";
    const std::string_view rest = target.path;
    std::array<char, PATH_MAX + 32> path{};
    if (rest.size() >= PATH_MAX) return channel::Verdict::cannot_start;
    char* end = std::copy(descriptors.begin(), descriptors.end(), path.data());
    end = std::to_chars(end, path.end(), target.folder).ptr;
    if (!rest.empty()) *end++ = '/';
    std::copy(rest.begin(), rest.end(), end);
    return channel::judge_program(path.data(), this_process.linker);
}

/// No agent is added if the environment already names a channel, since a nested mpisample then takes over. Nor is it
/// added under ldd, which would list it.
bool gets_agent(const Target& target, Variables environment) {
    bool result = false;
    if (target.path != nullptr && this_process.is_recording() && has_plain_ids() &&
        channel::find_variable(environment, channel::path_setting) == nullptr &&
        channel::find_variable(environment, "LD_TRACE_LOADED_OBJECTS") == nullptr) {
        run_with_own_descriptors([&] { result = can_preload_into(judge(target)); });
    }
    return result;
}

/// The environment to start a program with: the given one, with the agent in it if that can be.
class NewEnvironment {
public:
    NewEnvironment(const Target& target, Variables own)
        : memory_(gets_agent(target, own) ? channel::injection_size(own, settings()) * sizeof(char*) : 0),
          variables_(has_agent() ? channel::inject(own, settings(), memory_.as<char*>()) : own) {}

    bool has_agent() const { return !memory_.as<char>().empty(); }
    Variables variables() const { return variables_; }

private:
    static Variables settings() { return this_process.settings.data(); }

    Scratch memory_;
    Variables variables_;
};

/// Calls `start(environment)` with the agent added, and again without it if that made the environment too big. `start`
/// reports failure either by returning an error number, or by -1 and errno.
template <typename Start>
int start_with_agent(const Target& target, Variables own, Start start) {
    const NewEnvironment environment(target, own);
    const ProgramSignalState signals;
    const int result = start(environment.variables());
    const bool is_too_big = (result == -1 ? errno : result) == E2BIG;
    return is_too_big && environment.has_agent() ? start(own) : result;
}

enum class Lookup { path, search };

int exec_with_agent(Lookup lookup, const char* path, char* const* arguments, Variables environment) {
    const bool is_searched = lookup == Lookup::search;
    const ExecAttempt attempt;
    return start_with_agent({path, is_searched}, environment, [&](Variables variables) {
        return (is_searched ? next().execvpe : next().execve)(path, arguments, variables);
    });
}

int spawn_with_agent(NextFunctions::Spawn spawn, pid_t* pid, const Target& target,
                     const posix_spawn_file_actions_t* actions, const posix_spawnattr_t* attributes,
                     char* const* arguments, Variables environment) {
    const Spawning spawning;
    return start_with_agent(target, environment, [&](Variables all) {
        return spawn(pid, target.path, actions, attributes, arguments, all);
    });
}

/// For execl and its variants. The argument vector is built on the stack, as libc does.
int exec_list(Lookup lookup, const char* path, const char* first, va_list rest, bool ends_in_environment) {
    va_list counted;
    va_copy(counted, rest);
    std::size_t count = 1;
    for (const char* argument = first; argument != nullptr; argument = va_arg(counted, const char*)) ++count;
    va_end(counted);
    auto** arguments = static_cast<char**>(alloca(count * sizeof(char*)));
    arguments[0] = const_cast<char*>(first);
    for (std::size_t i = 1; i < count; ++i) arguments[i] = va_arg(rest, char*);
    return exec_with_agent(lookup, path, arguments, ends_in_environment ? va_arg(rest, Variables) : environ);
}

/// Builds a shell command in the given memory. Without memory it only measures the length.
class ShellText {
public:
    explicit ShellText(std::span<char> memory = {}) : memory_(memory) {}

    void add(std::string_view text) {
        for (const char letter : text) {
            if (size_ < memory_.size()) memory_[size_] = letter;
            ++size_;
        }
    }

    void add_quoted(std::string_view text) {
        add("'");
        for (const char& letter : text) add(letter == '\'' ? "'\\''" : std::string_view(&letter, 1));
        add("' ");
    }

    std::size_t size() const { return size_; }

private:
    std::span<char> memory_;
    std::size_t size_ = 0;
};

/// Writes `export VARIABLES; exec sh -c 'command' sh`, and returns its size including the NUL. `variables` is null for
/// a shell that gets no agent.
std::size_t write_command(ShellText text, const char* command, Variables own, Variables variables) {
    if (ignores_sampling_signal()) text.add("trap '' URG; ");
    if (variables == nullptr) {
        text.add({command, std::strlen(command) + 1});
        return text.size();
    }
    text.add("export ");
    for (; *variables != nullptr; ++variables) {
        const bool is_own = own != nullptr && *own != nullptr && *own++ == *variables;
        if (!is_own) text.add_quoted(*variables);
    }
    text.add("; exec " _PATH_BSHELL " -c ");
    text.add_quoted(command);
    text.add({"sh", sizeof "sh"});
    return text.size();
}

/// libc starts the shell of system() and popen() by an internal call that cannot be interposed, and changing `environ`
/// would be visible to other threads. So the command is rewritten: the first shell exports the agent's variables and
/// execs a second one.
template <typename Start>
auto start_shell_with_agent(const char* command, Start start) {
    const std::size_t longest_argument = 32 * arch::page_size();  // The kernel's MAX_ARG_STRLEN.
    if (command == nullptr || command[0] == '-' || command[0] == '+') return start(command);
    const Variables own = environ;
    const NewEnvironment environment({_PATH_BSHELL}, own);
    const Variables variables = environment.has_agent() ? environment.variables() : nullptr;
    const std::size_t size = write_command(ShellText(), command, own, variables);
    const Scratch memory(size <= longest_argument ? size : 0);
    const std::span text = memory.as<char>();
    const bool is_written = !text.empty() && write_command(ShellText(text), command, own, variables) == size;
    const RealMask mask;
    return start(is_written ? text.data() : command);
}

}  // namespace

[[gnu::noinline]] long raw_exec(long number, long first, long second, long third, long fourth, long fifth) {
    const bool has_folder = number == SYS_execveat;
    const long path = has_folder ? second : first, environment = has_folder ? fourth : third;
    // A bad address must not crash the agent: the kernel has to get it, and fail with EFAULT.
    const bool is_sound = is_readable(path) && (environment == 0 || is_readable(environment));
    const Target target{is_sound ? reinterpret_cast<const char*>(path) : nullptr, false,
                        has_folder ? static_cast<int>(first) : AT_FDCWD};
    const ExecAttempt attempt;
    return start_with_agent(target, reinterpret_cast<Variables>(environment), [&](Variables all) {
        (has_folder ? fourth : third) = reinterpret_cast<long>(all);
        return static_cast<int>(next().syscall(number, first, second, third, fourth, fifth, 0));
    });
}

MPISAMPLE_INTERPOSE int execve(const char* path, char* const* arguments, char* const* environment) noexcept {
    return exec_with_agent(Lookup::path, path, arguments, environment);
}

MPISAMPLE_INTERPOSE int execv(const char* path, char* const* arguments) noexcept {
    return exec_with_agent(Lookup::path, path, arguments, environ);
}

MPISAMPLE_INTERPOSE int execvpe(const char* name, char* const* arguments, char* const* environment) noexcept {
    return exec_with_agent(Lookup::search, name, arguments, environment);
}

MPISAMPLE_INTERPOSE int execvp(const char* name, char* const* arguments) noexcept {
    return exec_with_agent(Lookup::search, name, arguments, environ);
}

MPISAMPLE_INTERPOSE int fexecve(int fd, char* const* arguments, char* const* environment) noexcept {
    const ExecAttempt attempt;
    return start_with_agent({"", false, fd}, environment,
                            [&](Variables all) { return next().fexecve(fd, arguments, all); });
}

MPISAMPLE_EXPORT_VERSION(execveat, "GLIBC_2.34");
MPISAMPLE_INTERPOSE int mpisample_versioned_execveat(int folder, const char* path, char* const* arguments,
                                                     char* const* environment, int flags) noexcept {
    const ExecAttempt attempt;
    return start_with_agent({path, false, folder}, environment,
                            [&](Variables all) { return next().execveat(folder, path, arguments, all, flags); });
}

MPISAMPLE_INTERPOSE int execl(const char* path, const char* first, ...) noexcept {
    va_list rest;
    va_start(rest, first);
    const int result = exec_list(Lookup::path, path, first, rest, false);
    va_end(rest);
    return result;
}

MPISAMPLE_INTERPOSE int execle(const char* path, const char* first, ...) noexcept {
    va_list rest;
    va_start(rest, first);
    const int result = exec_list(Lookup::path, path, first, rest, true);
    va_end(rest);
    return result;
}

MPISAMPLE_INTERPOSE int execlp(const char* name, const char* first, ...) noexcept {
    va_list rest;
    va_start(rest, first);
    const int result = exec_list(Lookup::search, name, first, rest, false);
    va_end(rest);
    return result;
}

MPISAMPLE_INTERPOSE int posix_spawn(pid_t* pid, const char* path, const posix_spawn_file_actions_t* actions,
                                    const posix_spawnattr_t* attributes, char* const* arguments,
                                    char* const* environment) {
    return spawn_with_agent(next().posix_spawn, pid, {path}, actions, attributes, arguments, environment);
}

MPISAMPLE_INTERPOSE int posix_spawnp(pid_t* pid, const char* name, const posix_spawn_file_actions_t* actions,
                                     const posix_spawnattr_t* attributes, char* const* arguments,
                                     char* const* environment) {
    return spawn_with_agent(next().posix_spawnp, pid, {name, true}, actions, attributes, arguments, environment);
}

#ifdef MPISAMPLE_OLD_SPAWN
__asm__(".symver mpisample_old_posix_spawn, posix_spawn@" MPISAMPLE_OLD_SPAWN);
MPISAMPLE_INTERPOSE int mpisample_old_posix_spawn(pid_t* pid, const char* path,
                                                  const posix_spawn_file_actions_t* actions,
                                                  const posix_spawnattr_t* attributes, char* const* arguments,
                                                  char* const* environment) {
    return spawn_with_agent(next().old_posix_spawn, pid, {path}, actions, attributes, arguments, environment);
}

__asm__(".symver mpisample_old_posix_spawnp, posix_spawnp@" MPISAMPLE_OLD_SPAWN);
MPISAMPLE_INTERPOSE int mpisample_old_posix_spawnp(pid_t* pid, const char* name,
                                                   const posix_spawn_file_actions_t* actions,
                                                   const posix_spawnattr_t* attributes, char* const* arguments,
                                                   char* const* environment) {
    return spawn_with_agent(next().old_posix_spawnp, pid, {name, true}, actions, attributes, arguments, environment);
}
#endif

MPISAMPLE_INTERPOSE int system(const char* command) {
    return start_shell_with_agent(command, next().system);
}

MPISAMPLE_INTERPOSE FILE* popen(const char* command, const char* mode) {
    const Spawning spawning;
    return start_shell_with_agent(command, [&](const char* text) { return next().popen(text, mode); });
}

}  // namespace mpisample::agent

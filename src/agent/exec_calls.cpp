// Hands the agent on to every program that this one starts. These can run after vfork, so they use only the stack.

#include <alloca.h>
#include <fcntl.h>
#include <paths.h>
#include <sys/syscall.h>

#include <cstdarg>
#include <cstring>

#include "mpisample/agent/next.hpp"
#include "mpisample/agent/process.hpp"
#include "mpisample/agent/services.hpp"
#include "mpisample/agent/signals.hpp"
#include "mpisample/agent/x86_64.hpp"
#include "mpisample/channel/environment.hpp"
#include "mpisample/channel/loadable.hpp"

namespace mpisample::agent {
namespace {

using channel::Variables;

/// After a chroot or a change of user, the dynamic linker would complain on the program's standard error.
bool can_hand_on() {
    const auto is_open_to_us = [](std::string_view name, int mode) {
        return system_call(SYS_faccessat, AT_FDCWD, setting(name), mode) == 0;
    };
    return this_process.is_recording() && system_call(SYS_getuid) == system_call(SYS_geteuid) &&
           is_open_to_us(channel::library_setting, R_OK) && is_open_to_us(channel::path_setting, R_OK | W_OK);
}

bool is_foreign_program(const char* path) {
    const long fd = path == nullptr || std::strchr(path, '/') == nullptr
                        ? -1
                        : system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0) return false;
    channel::FileHead start{};
    system_call(SYS_pread64, fd, start.data(), start.size(), 0);
    system_call(SYS_close, fd);
    return channel::rejects_agent(start);
}

/// An environment that names a channel already comes from another mpisample, which takes over.
template <typename Start>
int start_with_agent(const char* path, Variables environment, Start start) {
    if (!can_hand_on() || channel::find_variable(environment, channel::path_setting) != nullptr ||
        is_foreign_program(path)) {
        return start(environment);
    }
    const std::size_t words = channel::injection_size(environment, this_process.settings.data());
    const std::span storage(static_cast<char**>(alloca(words * sizeof(char*))), words);
    return start(channel::inject(environment, this_process.settings.data(), storage));
}

int exec_with_agent(NextFunctions::Exec exec, const char* path, char* const* arguments, Variables environment) {
    const ProgramSignalState signals;
    return start_with_agent(path, environment, [&](Variables variables) { return exec(path, arguments, variables); });
}

int exec_list(NextFunctions::Exec exec, const char* path, const char* first, va_list rest, bool ends_in_environment) {
    va_list counted;
    va_copy(counted, rest);
    std::size_t count = 1;
    for (const char* argument = first; argument != nullptr; argument = va_arg(counted, const char*)) ++count;
    va_end(counted);
    auto** arguments = static_cast<char**>(alloca(count * sizeof(char*)));
    arguments[0] = const_cast<char*>(first);
    for (std::size_t i = 1; i < count; ++i) arguments[i] = va_arg(rest, char*);
    return exec_with_agent(exec, path, arguments, ends_in_environment ? va_arg(rest, Variables) : environ);
}

/// A shell command in a buffer of fixed size.
class ShellText {
public:
    void add(std::string_view text) {
        for (const char letter : text) {
            if (size_ < text_.size()) text_[size_++] = letter;
        }
    }

    void add_quoted(std::string_view text) {
        add("'");
        for (const char& letter : text) add(letter == '\'' ? "'\\''" : std::string_view(&letter, 1));
        add("' ");
    }

    /// Null if it did not fit.
    const char* finish() {
        if (size_ < text_.size()) text_[size_++] = '\0';
        return size_ < text_.size() ? text_.data() : nullptr;
    }

private:
    std::array<char, 4096> text_;
    std::size_t size_ = 0;
};

/// libc starts the shell of system() and popen() in a way that cannot be interposed, and changing `environ` would
/// show in other threads. So that shell is told to exec another with the agent's variables.
const char* command_with_agent(const char* command, ShellText& text) {
    if (command == nullptr || command[0] == '-') return command;
    const bool changed = start_with_agent(nullptr, environ, [&](Variables variables) {
                             if (variables == environ) return 0;
                             text.add("export ");
                             Variables own = environ;
                             for (; *variables != nullptr; ++variables) {
                                 const bool is_own = own != nullptr && *own != nullptr && *own++ == *variables;
                                 if (!is_own) text.add_quoted(*variables);
                             }
                             return 1;
                         }) != 0;
    text.add("; exec " _PATH_BSHELL " -c ");
    text.add_quoted(command);
    text.add("sh");
    const char* rewritten = text.finish();
    return changed && rewritten != nullptr ? rewritten : command;
}

}  // namespace

MPISAMPLE_INTERPOSE int execve(const char* path, char* const* arguments, char* const* environment) noexcept {
    return exec_with_agent(next().execve, path, arguments, environment);
}

MPISAMPLE_INTERPOSE int execv(const char* path, char* const* arguments) noexcept {
    return exec_with_agent(next().execve, path, arguments, environ);
}

MPISAMPLE_INTERPOSE int execvpe(const char* name, char* const* arguments, char* const* environment) noexcept {
    return exec_with_agent(next().execvpe, name, arguments, environment);
}

MPISAMPLE_INTERPOSE int execvp(const char* name, char* const* arguments) noexcept {
    return exec_with_agent(next().execvpe, name, arguments, environ);
}

MPISAMPLE_INTERPOSE int fexecve(int fd, char* const* arguments, char* const* environment) noexcept {
    const ProgramSignalState signals;
    return start_with_agent(nullptr, environment, [&](Variables all) { return next().fexecve(fd, arguments, all); });
}

MPISAMPLE_INTERPOSE int execl(const char* path, const char* first, ...) noexcept {
    va_list rest;
    va_start(rest, first);
    const int result = exec_list(next().execve, path, first, rest, false);
    va_end(rest);
    return result;
}

MPISAMPLE_INTERPOSE int execle(const char* path, const char* first, ...) noexcept {
    va_list rest;
    va_start(rest, first);
    const int result = exec_list(next().execve, path, first, rest, true);
    va_end(rest);
    return result;
}

MPISAMPLE_INTERPOSE int execlp(const char* name, const char* first, ...) noexcept {
    va_list rest;
    va_start(rest, first);
    const int result = exec_list(next().execvpe, name, first, rest, false);
    va_end(rest);
    return result;
}

MPISAMPLE_INTERPOSE int posix_spawn(pid_t* pid, const char* path, const posix_spawn_file_actions_t* actions,
                                    const posix_spawnattr_t* attributes, char* const* arguments,
                                    char* const* environment) {
    return start_with_agent(path, environment, [&](Variables all) {
        return next().posix_spawn(pid, path, actions, attributes, arguments, all);
    });
}

MPISAMPLE_INTERPOSE int posix_spawnp(pid_t* pid, const char* name, const posix_spawn_file_actions_t* actions,
                                     const posix_spawnattr_t* attributes, char* const* arguments,
                                     char* const* environment) {
    return start_with_agent(name, environment, [&](Variables all) {
        return next().posix_spawnp(pid, name, actions, attributes, arguments, all);
    });
}

MPISAMPLE_INTERPOSE int system(const char* command) {
    ShellText text;
    return next().system(command_with_agent(command, text));
}

MPISAMPLE_INTERPOSE FILE* popen(const char* command, const char* mode) {
    ShellText text;
    return next().popen(command_with_agent(command, text), mode);
}

}  // namespace mpisample::agent

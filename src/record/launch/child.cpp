#include "record/launch/child.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "record/launch/fork.hpp"

namespace mpisample::record::launch {
namespace {

std::vector<char*> argument_vector(const Command& command) {
    std::vector<char*> arguments;
    for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
    arguments.push_back(nullptr);
    return arguments;
}

bool is_runnable(const std::string& path) {
    struct stat status {};
    return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && access(path.c_str(), X_OK) == 0;
}

std::int64_t to_ns(const timeval& time) {
    return time.tv_sec * base::ns_per_second + time.tv_usec * 1000;
}

/// Closes our copies of standard input and output, so that the other ends see it when the program closes its own.
/// Standard error stays open for our messages. So do all other descriptors, because Hydra ends the job when PMI_FD
/// closes.
void release_standard_streams() {
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) {
        close(stream);
        open("/dev/null", O_RDWR | O_CLOEXEC);
    }
}

}  // namespace

std::vector<std::string> find_programs(const std::string& name) {
    if (name.find('/') != std::string::npos) return is_runnable(name) ? std::vector{name} : std::vector<std::string>();
    const char* search_path = std::getenv("PATH");
    std::vector<std::string> found;
    for (const std::string_view folder : base::split(search_path != nullptr ? search_path : "/bin:/usr/bin", ':')) {
        std::string path = fmt::format("{}/{}", folder.empty() ? "." : folder, name);
        if (is_runnable(path)) found.push_back(std::move(path));
    }
    return found;
}

int explain_failed_start(const Command& command, int error) {
    const std::string& name = command.front();
    std::string remedy = "Check that it is a program and that you may run it.";
    if (error == ENOENT) {
        remedy = "Check its name and your PATH.";
        if (is_runnable(name)) remedy = fmt::format("Write ./{} for the one in this folder.", name);
        if (!find_programs(name).empty()) remedy = "The file is there, so the interpreter that it names is missing.";
    }
    base::tell(fmt::format("cannot run '{}': {}. {}", name, base::errno_text(error), remedy));
    return error == ENOENT ? not_found_status : cannot_run_status;
}

void become(const Command& command) {
    const auto arguments = argument_vector(command);
    execvp(arguments.front(), arguments.data());
    _exit(explain_failed_start(command, errno));
}

Inheritance::Inheritance() {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &mask_);

    const struct sigaction default_action {};
    sigaction(SIGCHLD, &default_action, &child_action_);

    getrlimit(RLIMIT_NOFILE, &descriptors_);
    const rlimit raised{descriptors_.rlim_max, descriptors_.rlim_max};
    setrlimit(RLIMIT_NOFILE, &raised);

    // Otherwise one of our files would become standard error. The exec closes these again.
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
        if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR | O_CLOEXEC);
    }
}

void Inheritance::restore() const {
    setrlimit(RLIMIT_NOFILE, &descriptors_);
    sigaction(SIGCHLD, &child_action_, nullptr);
    sigprocmask(SIG_SETMASK, &mask_, nullptr);
}

Child::Child(const Command& command, char* const* environment, const Inheritance& inheritance) {
    const auto arguments = argument_vector(command);
    pid_ = fork_with_socket(SOCK_STREAM, gate_);
    if (pid_ > 0) return;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    char go = 0;
    if (read(gate_.get(), &go, 1) != 1) _exit(usage_status);
    inheritance.restore();
    execvpe(arguments.front(), arguments.data(), environment);
    const int error = errno;
    send(gate_.get(), &error, sizeof error, MSG_NOSIGNAL);
    _exit(cannot_run_status);
}

Child::~Child() {
    if (!gate_) return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
}

int Child::start() {
    const base::Descriptor gate = std::move(gate_);
    int error = 0;
    send(gate.get(), "", 1, MSG_NOSIGNAL);
    if (read(gate.get(), &error, sizeof error) != sizeof error) error = 0;
    release_standard_streams();
    return error;
}

std::optional<Outcome> Child::outcome() const {
    siginfo_t info{};
    rusage usage{};
    // The raw system call has an rusage argument that libc's waitid lacks.
    syscall(SYS_waitid, P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT, &usage);
    if (info.si_pid == 0) return std::nullopt;
    const bool exited = info.si_code == CLD_EXITED;
    return Outcome{exited ? info.si_status : -1, exited ? 0 : info.si_status,
                   base::monotonic_ns(),         to_ns(usage.ru_utime),
                   to_ns(usage.ru_stime),        static_cast<std::uint64_t>(usage.ru_maxrss) * 1024};
}

int Child::stop_signal() const {
    siginfo_t info{};
    waitid(P_PID, static_cast<id_t>(pid_), &info, WSTOPPED | WNOHANG | WNOWAIT);
    return info.si_pid == 0 ? 0 : info.si_status;
}

void Child::exit_like_child(const Outcome& outcome) const {
    waitpid(pid_, nullptr, 0);
    if (outcome.signal == 0) _exit(outcome.exit_code);

    prctl(PR_SET_DUMPABLE, 0);  // Our core would overwrite the program's.
    std::signal(outcome.signal, SIG_DFL);
    sigset_t fatal;
    sigemptyset(&fatal);
    sigaddset(&fatal, outcome.signal);
    sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
    kill(getpid(), outcome.signal);
    _exit(128 + outcome.signal);
}

}  // namespace mpisample::record::launch

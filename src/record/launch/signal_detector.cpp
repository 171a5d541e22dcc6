#include "record/launch/signal_detector.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "record/launch/fork.hpp"

namespace mpisample::record::launch {
namespace {

/// Renames the detector, so that `pkill mpisample` and `pkill -f` miss it and do not look like a signal to the whole
/// job.
void take_another_name(std::size_t command_line_size) {
    constexpr std::string_view name = "signal-detector";
    prctl(PR_SET_NAME, name.data());
    if (command_line_size == 0) return;
    std::memset(program_invocation_name, 0, command_line_size);
    name.copy(program_invocation_name, command_line_size - 1);
}

/// The detector's main loop. A positive request is a signal whose pending copies are to be counted. A negative one is a
/// process group to kill if the socket closes, which happens only if the wrapper is killed.
[[noreturn]] void answer_questions(int line) {
    pid_t negated_group = 0;
    for (int signal = 0; read(line, &signal, sizeof signal) == sizeof signal;) {
        if (signal < 0) {
            negated_group = signal;
            continue;
        }
        sigset_t asked;
        sigemptyset(&asked);
        sigaddset(&asked, signal);
        const timespec at_once{};
        int count = 0;
        while (sigtimedwait(&asked, nullptr, &at_once) == signal) ++count;
        send(line, &count, sizeof count, MSG_NOSIGNAL);
    }
    if (negated_group != 0) kill(negated_group, SIGKILL);
    _exit(0);
}

}  // namespace

SignalDetector::SignalDetector() {
    const std::size_t command_line_size = base::read_file("/proc/self/cmdline").value_or("").size();
    pid_ = fork_with_socket(SOCK_SEQPACKET, line_);
    if (pid_ > 0) return;

    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(fd);
    take_another_name(command_line_size);
    answer_questions(line_.get());
}

int SignalDetector::take(int signal) {
    constexpr int patience_ms = 5000;
    int count = 0;
    pollfd answer{line_.get(), POLLIN, 0};
    const bool answered = pid_ > 0 && send(line_.get(), &signal, sizeof signal, MSG_NOSIGNAL) > 0 &&
                          poll(&answer, 1, patience_ms) > 0 && read(line_.get(), &count, sizeof count) > 0;
    if (!answered) dismiss();  // From here on a signal may arrive twice, but none is withheld.
    return count;
}

void SignalDetector::watch_over(pid_t group) {
    const int question = -group;
    if (pid_ > 0 && setpgid(pid_, pid_) == 0) send(line_.get(), &question, sizeof question, MSG_NOSIGNAL);
}

void SignalDetector::dismiss() {
    if (pid_ <= 0) return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
    pid_ = -1;
}

}  // namespace mpisample::record::launch

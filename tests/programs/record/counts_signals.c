// Prints its pid, then the number of each signal that it receives, until its input ends.
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void tell(int signal) {
    const char line[] = {(char)('0' + signal / 10), (char)('0' + signal % 10), '\n'};
    if (write(STDOUT_FILENO, line, sizeof line) < 0) _exit(1);
}

int main(void) {
    const struct sigaction action = {.sa_handler = tell};
    for (int signal = 1; signal < NSIG; ++signal) sigaction(signal, &action, NULL);
    printf("%d\n", getpid());
    fflush(stdout);
    for (char byte; read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR;) {
    }
    return 0;
}

#include "base/error.hpp"

#include <unistd.h>

#include <csignal>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <system_error>

#include "base/file.hpp"
#include "base/transcript.hpp"

namespace mpisample::base {
namespace {

Transcript* open_transcript = nullptr;
std::mutex transcript_mutex;

}  // namespace

Transcript::Transcript() {
    open_transcript = this;
}

Transcript::~Transcript() {
    open_transcript = nullptr;
}

bool Transcript::add(std::string_view text) {
    const std::lock_guard lock(transcript_mutex);
    if (std::ranges::count(texts_, text) != 0) return false;
    texts_.emplace_back(text);
    return true;
}

std::string errno_text(int code) {
    return std::generic_category().message(code);
}

std::string signal_name(int signal) {
    // sigabbrev_np would do, but it came only with glibc 2.32.
    constexpr std::pair<int, const char*> names[] = {
        {SIGSEGV, "SIGSEGV"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},   {SIGILL, "SIGILL"},   {SIGABRT, "SIGABRT"},
        {SIGKILL, "SIGKILL"}, {SIGPIPE, "SIGPIPE"}, {SIGXCPU, "SIGXCPU"}, {SIGXFSZ, "SIGXFSZ"}, {SIGSYS, "SIGSYS"}};
    for (const auto& [number, name] : names) {
        if (number == signal) return name;
    }
    return "signal " + std::to_string(signal);
}

void tell(std::string_view text) {
    if (open_transcript != nullptr && !open_transcript->add(text)) return;
    const std::string line = std::string(program_invocation_short_name) + ": " + std::string(text) + "\n";
    write_all(STDERR_FILENO, bytes_of(line));
}

}  // namespace mpisample::base

#include "symbols/debuginfod.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cerrno>
#include <cstdlib>
#include <iterator>
#include <memory>
#include <mutex>
#include <sstream>
#include <utility>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace mpisample::symbols {
namespace {

/// Loaded on demand: it brings in curl and two dozen more libraries, which would slow every start.
template <typename Signature>
Signature* client_function(const char* name) {
    static void* const library = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_LOCAL);
    void* const function = library != nullptr ? dlsym(library, name) : nullptr;
    if (function == nullptr)
        throw base::Error("DEBUGINFOD_URLS is set, but libdebuginfod.so.1 is not installed; no server was asked");
    return reinterpret_cast<Signature*>(function);
}

using Progress = int (*)(void* client, long bytes, long total);

/// The library looks in its cache only if it has a URL. This malformed one makes a miss fail at once, without being
/// cached as a miss.
constexpr const char* cache_only = "http://[";

/// The state of the query in progress, for the progress callbacks. There is only one at a time.
struct Transfer {
    std::string subject;
    std::int64_t started_ns = 0, told_at_ns = 0;
    bool is_cancelled = false;
} transfer;

bool is_time_to_tell() {
    const bool is_time = base::monotonic_ns() - transfer.told_at_ns > 2 * base::ns_per_second;
    if (is_time) transfer.told_at_ns = base::monotonic_ns();
    return is_time;
}

/// It never cancels the download, since the library would cache that as a miss.
int follow_download(void* /*client*/, long bytes, long total) {
    if (!is_time_to_tell()) return 0;
    // Without a total, `bytes` may be just a count of the library's polling rounds.
    base::tell(total > 0
                   ? fmt::format("fetching {} from debuginfod: {} of {} KB", transfer.subject, bytes >> 10, total >> 10)
                   : fmt::format("waiting for debuginfod to send {}", transfer.subject));
    return 0;
}

/// Cancels a probe after 5 s, or DEBUGINFOD_TIMEOUT. The library by itself tries three times for 90 s, and longer if a
/// firewall drops the packets.
int follow_probe(void* /*client*/, long /*bytes*/, long /*total*/) {
    if (is_time_to_tell()) base::tell(fmt::format("waiting for the debuginfod server {}", transfer.subject));
    const char* const timeout = std::getenv("DEBUGINFOD_TIMEOUT");
    const int seconds = base::parse_integer<int>(timeout != nullptr ? timeout : "").value_or(5);
    transfer.is_cancelled = seconds > 0 && base::monotonic_ns() - transfer.started_ns > seconds * base::ns_per_second;
    return transfer.is_cancelled ? 1 : 0;
}

struct Answer {
    std::optional<std::string> path;
    bool is_silence = false;
};

Answer ask(const std::string& urls, const std::string& build_id, Artifact artifact, Progress progress,
           std::string subject) {
    const std::unique_ptr<void, void (*)(void*)> client(client_function<void*()>("debuginfod_begin")(),
                                                        client_function<void(void*)>("debuginfod_end"));
    if (!client) return {};
    const auto find = client_function<int(void*, const char*, int, char**)>(
        artifact == Artifact::debug_info ? "debuginfod_find_debuginfo" : "debuginfod_find_executable");
    client_function<void(void*, Progress)>("debuginfod_set_progressfn")(client.get(), progress);
    // The library takes its servers only from the environment. The variable exists already, so setenv does not move
    // `environ` under another thread's getenv.
    setenv("DEBUGINFOD_URLS", urls.c_str(), 1);
    transfer = {std::move(subject), base::monotonic_ns(), base::monotonic_ns()};

    char* path = nullptr;
    const int result = find(client.get(), build_id.c_str(), 0, &path);  // Length 0: the id is in hex.
    const base::Descriptor file(result);
    const std::unique_ptr<char, void (*)(void*)> owner(path, std::free);
    if (file && path != nullptr) return {path};
    return {std::nullopt, transfer.is_cancelled || result == -ETIME || result == -ETIMEDOUT ||
                              result == -ECONNREFUSED || result == -EHOSTUNREACH};
}

/// Keeps track of which servers respond. If none has a file, the library waits for all of them, so a silent one has to
/// be left out.
class Servers {
public:
    explicit Servers(const char* urls) {
        std::istringstream words(urls != nullptr ? urls : "");
        answering_.assign(std::istream_iterator<std::string>(words), {});
    }

    std::optional<std::string> fetch(const std::string& build_id, Artifact artifact) {
        if (answering_.empty() && silent_.empty()) return std::nullopt;
        Answer answer = ask(cache_only, build_id, artifact, follow_download, build_id);
        if (answer.path) return answer.path;
        if (std::exchange(needs_probe_, false)) probe();
        if (!answering_.empty()) {
            answer = ask(fmt::format("{}", fmt::join(answering_, " ")), build_id, artifact, follow_download, build_id);
            needs_probe_ = answer.is_silence;
        }
        if (answer.is_silence)
            throw base::Error("debuginfod did not send a file in time. Give it more seconds with DEBUGINFOD_TIMEOUT");
        if (answer.path || silent_.empty()) return answer.path;
        throw base::Error(
            fmt::format("these servers do not answer, and are not asked for files: {}. Take them out of "
                        "DEBUGINFOD_URLS, or give them more seconds with DEBUGINFOD_TIMEOUT",
                        fmt::join(silent_, " ")));
    }

private:
    /// Asks each server for a made-up build id, which no cache can answer.
    void probe() {
        for (const std::string& url : std::exchange(answering_, {})) {
            const std::string no_build = fmt::format("{:040x}", base::clock_ns(CLOCK_REALTIME));
            const bool is_silent = ask(url, no_build, Artifact::debug_info, follow_probe, url).is_silence;
            (is_silent ? silent_ : answering_).push_back(url);
        }
    }

    std::vector<std::string> answering_, silent_;
    bool needs_probe_ = true;
};

}  // namespace

std::optional<std::string> fetch_from_debuginfod(const std::string& build_id, Artifact artifact) {
    if (build_id.empty()) return std::nullopt;
    // Clients that set up one cache folder at the same time get in each other's way.
    static std::mutex one_at_a_time;
    const std::lock_guard lock(one_at_a_time);
    static Servers servers(std::getenv("DEBUGINFOD_URLS"));
    return servers.fetch(build_id, artifact);
}

}  // namespace mpisample::symbols

#include "symbols/debuginfod.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <utility>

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

/// One download is under way at a time.
struct Download {
    std::string build_id;
    std::int64_t told_at_ns = 0, moved_at_ns = 0;
    long bytes = 0;
    bool has_stalled = false;
} download;

/// The library calls this about once a second, and stops if it gives 1. Its own patience is 90 s for each file.
int follow_download(void* /*client*/, long bytes, long total) {
    constexpr std::int64_t patience_ns = 5 * base::ns_per_second, pause_ns = 2 * base::ns_per_second;
    const std::int64_t now_ns = base::monotonic_ns();
    // Without a total, the first number only counts the library's rounds.
    if (total > 0 && std::exchange(download.bytes, bytes) != bytes) download.moved_at_ns = now_ns;
    if (now_ns - download.told_at_ns > pause_ns) {
        download.told_at_ns = now_ns;
        base::tell(total > 0 ? fmt::format("fetching {} from debuginfod: {} of {} MB", download.build_id, bytes >> 20,
                                           total >> 20)
                             : fmt::format("waiting for debuginfod to send {}", download.build_id));
    }
    download.has_stalled = now_ns - download.moved_at_ns > patience_ns && std::getenv("DEBUGINFOD_TIMEOUT") == nullptr;
    return download.has_stalled ? 1 : 0;
}

bool is_silence(int error) {
    return download.has_stalled || error == ETIME || error == ETIMEDOUT || error == ECONNREFUSED ||
           error == EHOSTUNREACH;
}

}  // namespace

std::optional<std::string> fetch_from_debuginfod(const std::string& build_id, Artifact artifact) {
    const char* const urls = std::getenv("DEBUGINFOD_URLS");
    if (urls == nullptr || base::trim(urls).empty() || build_id.empty()) return std::nullopt;

    // Clients that set up one cache folder at the same time get in each other's way.
    static std::mutex one_at_a_time;
    const std::lock_guard lock(one_at_a_time);
    static bool has_given_up = false;
    constexpr const char* no_answer =
        "the servers in DEBUGINFOD_URLS do not answer, so they are not asked for further files. "
        "Unset it, or give them more seconds with DEBUGINFOD_TIMEOUT";
    if (has_given_up) throw base::Error(no_answer);
    const std::unique_ptr<void, void (*)(void*)> client(client_function<void*()>("debuginfod_begin")(),
                                                        client_function<void(void*)>("debuginfod_end"));
    if (!client) return std::nullopt;
    const auto find = client_function<int(void*, const char*, int, char**)>(
        artifact == Artifact::debug_info ? "debuginfod_find_debuginfo" : "debuginfod_find_executable");

    download = {build_id, base::monotonic_ns(), base::monotonic_ns()};
    client_function<void(void*, decltype(&follow_download))>("debuginfod_set_progressfn")(client.get(),
                                                                                          follow_download);

    char* path = nullptr;
    const int result = find(client.get(), build_id.c_str(), 0, &path);  // Length 0: the id is in hex.
    const base::Descriptor file(result);
    has_given_up = result < 0 && is_silence(-result);
    if (has_given_up) throw base::Error(no_answer);
    const std::unique_ptr<char, void (*)(void*)> owner(path, std::free);
    return file && path != nullptr ? std::optional<std::string>(path) : std::nullopt;
}

}  // namespace mpisample::symbols

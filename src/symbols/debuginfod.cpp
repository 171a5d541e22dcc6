#include "symbols/debuginfod.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <memory>
#include <mutex>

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

}  // namespace

std::optional<std::string> fetch_from_debuginfod(const std::string& build_id, Artifact artifact) {
    const char* const urls = std::getenv("DEBUGINFOD_URLS");
    if (urls == nullptr || base::trim(urls).empty() || build_id.empty()) return std::nullopt;

    // Clients that set up one cache folder at the same time get in each other's way.
    static std::mutex one_at_a_time;
    const std::lock_guard lock(one_at_a_time);
    const std::unique_ptr<void, void (*)(void*)> client(client_function<void*()>("debuginfod_begin")(),
                                                        client_function<void(void*)>("debuginfod_end"));
    if (!client) return std::nullopt;
    const auto find = client_function<int(void*, const char*, int, char**)>(
        artifact == Artifact::debug_info ? "debuginfod_find_debuginfo" : "debuginfod_find_executable");

    char* path = nullptr;
    const base::Descriptor file(find(client.get(), build_id.c_str(), 0, &path));  // Length 0: the id is in hex.
    const std::unique_ptr<char, void (*)(void*)> owner(path, std::free);
    return file && path != nullptr ? std::optional<std::string>(path) : std::nullopt;
}

}  // namespace mpisample::symbols

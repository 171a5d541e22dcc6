#include "agent/tracing/names.hpp"

#include <fnmatch.h>

#include <cstring>
#include <iterator>

#include "agent/tracing/connection.hpp"
#include "agent/tracing/machine.hpp"
#include "agent/tracing/tracing.hpp"
#include "base/hash.hpp"

namespace mpisample::agent::tracing {
namespace {

using channel::shared::max_name_length;
using channel::shared::Names;

constexpr std::uint32_t name_header_size = 2;
constexpr std::size_t most_name_probes = 256;

bool is_name_at(const Names& names, std::uint32_t place, format::FunctionKind kind, std::string_view name) {
    const std::uint8_t* entry = names.text + place;
    if (entry[0] != static_cast<std::uint8_t>(kind) || entry[1] != name.size()) return false;
    for (std::size_t i = 0; i < name.size(); ++i) {
        if (entry[name_header_size + i] != static_cast<std::uint8_t>(name[i])) return false;
    }
    return true;
}

std::uint32_t store_name(Names& names, format::FunctionKind kind, std::string_view name) {
    const auto size = static_cast<std::uint32_t>(name_header_size + name.size());
    if (names.used >= sizeof names.text) return 0;
    const std::uint32_t place = names.used.fetch_add(size) + 1;
    if (place + size > sizeof names.text) return 0;
    volatile std::uint8_t* entry = names.text + place;
    *entry++ = static_cast<std::uint8_t>(kind);
    *entry++ = static_cast<std::uint8_t>(name.size());
    for (const char letter : name) *entry++ = static_cast<std::uint8_t>(letter);
    return place;
}

bool rules_allow_mpi_call(const char* rules, std::string_view name) {
    const AgentWork work;
    char lower[max_name_length + 1] = {};
    for (std::size_t i = 0; i < name.size() && i < max_name_length; ++i) {
        lower[i] = name[i] >= 'A' && name[i] <= 'Z' ? static_cast<char>(name[i] - 'A' + 'a') : name[i];
    }
    bool on = false;
    for (const char* rule = rules; *rule != '\0'; rule += std::strlen(rule) + 1) {
        if (fnmatch(rule + 1, lower, 0) == 0) on = *rule == '+';
    }
    return on;
}

}  // namespace

std::uint32_t place_name(Names& names, format::FunctionKind kind, std::string_view name) {
    if (name.size() > max_name_length) name.remove_suffix(name.size() - max_name_length);
    const std::uint64_t hash = base::stable_hash(name.data(), name.size());
    std::uint32_t stored = 0;
    for (std::size_t probe = 0; probe < most_name_probes; ++probe) {
        std::atomic<std::uint32_t>& bucket = names.places[(hash + probe) % std::size(names.places)];
        std::uint32_t place = bucket;
        if (place == 0) {
            if (stored == 0) stored = store_name(names, kind, name);
            if (stored == 0 || bucket.compare_exchange_strong(place, stored)) return stored;
        }
        if (is_name_at(names, place, kind, name)) return place;
    }
    return 0;
}

Function function_named(format::FunctionKind kind, const char* name, std::size_t length) {
    channel::shared::Control* found = control();
    if (found == nullptr) return Function::none;
    if (kind == format::FunctionKind::mpi && !rules_allow_mpi_call(found->mpi_rules, {name, length})) {
        return Function::none;
    }
    return static_cast<Function>(channel::shared::named_function(place_name(found->names, kind, {name, length})));
}

}  // namespace mpisample::agent::tracing

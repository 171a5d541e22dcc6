#include "record/perf/core_kinds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/text.hpp"

namespace mpisample::record::perf {
namespace {

struct CoreKind {
    std::string name, cpus;
    std::optional<std::uint32_t> type;
};

/// Only core PMUs have a file "cpus". Uncore PMUs, which a socket shares, have "cpumask" instead.
std::vector<CoreKind> core_kinds(const std::filesystem::path& sources) {
    std::vector<CoreKind> kinds;
    std::error_code ignored;
    for (const auto& source : std::filesystem::directory_iterator(sources, ignored)) {
        const auto text_of = [&](const char* file) {
            return std::string(base::trim(base::read_file(source.path() / file).value_or("")));
        };
        if (const std::string cpus = text_of("cpus"); !cpus.empty())
            kinds.push_back({source.path().filename(), cpus, base::parse_integer<std::uint32_t>(text_of("type"))});
    }
    return kinds;
}

/// Whether a list such as "0-7,16" contains all of `cpus`.
bool lists_all(std::string_view list, cpu_set_t cpus) {
    for (const std::string_view range : base::split(list, ',')) {
        const auto ends = base::split(range, '-');
        const int last = std::min(base::parse_integer<int>(ends.back()).value_or(-1), CPU_SETSIZE - 1);
        for (int cpu = base::parse_integer<int>(ends.front()).value_or(0); cpu <= last; ++cpu) CPU_CLR(cpu, &cpus);
    }
    return CPU_COUNT(&cpus) == 0;
}

}  // namespace

std::optional<std::string> uncovered_cores(const Event& event, const cpu_set_t& allowed,
                                           const std::filesystem::path& sources) {
    if (event.is_software()) return std::nullopt;
    const std::vector<CoreKind> kinds = core_kinds(sources);
    if (kinds.size() < 2) return std::nullopt;
    // The kernel opens a generic event on the PMU of type PERF_TYPE_RAW, which on Intel is that of the performance
    // cores.
    const bool is_generic = event.attributes.type == PERF_TYPE_HARDWARE || event.attributes.type == PERF_TYPE_HW_CACHE;
    const std::optional<std::uint32_t> type = is_generic ? std::uint32_t{PERF_TYPE_RAW} : event.attributes.type;
    const auto covered = std::ranges::find(kinds, type, &CoreKind::type);
    if (covered == kinds.end()) {
        if (type != PERF_TYPE_RAW) return std::nullopt;  // A tracepoint, say.
        return fmt::format(
            "this node has several kinds of core, and '{}' covers only one of them. Figures for a thread that runs on "
            "another are incomplete. Bind the ranks to one kind.",
            event.name);
    }
    if (lists_all(covered->cpus, allowed)) return std::nullopt;
    return fmt::format(
        "this node has several kinds of core, and '{}' covers only CPUs {} ({}). Figures for a thread that runs "
        "elsewhere are incomplete. Bind the ranks to those CPUs.",
        event.name, covered->cpus, covered->name);
}

}  // namespace mpisample::record::perf

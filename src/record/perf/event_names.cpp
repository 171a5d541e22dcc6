#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "record/perf/event.hpp"

// libpfm4 brings its own copy of <linux/perf_event.h>. Defining its include guard keeps it out.
#define __PERFMON_PERF_EVENT_H__
#include <perfmon/pfmlib_perf_event.h>

namespace mpisample::record::perf {
namespace {

void start_libpfm() {
    static const int status = pfm_initialize();
    if (status != PFM_SUCCESS) {
        throw base::UsageError(fmt::format("libpfm4 cannot start: {}. Leave out -e.", pfm_strerror(status)));
    }
}

std::string suggestion_for(const std::string& name) {
    const std::string wanted = base::to_lower(name);
    std::size_t best = std::min<std::size_t>(wanted.size() / 3 + 2, 6);
    std::string closest;
    for (const EventDescription& event : known_events()) {
        const std::string full = base::to_lower(event.name);
        const std::size_t model_end = full.find("::");
        const std::string bare = model_end == std::string::npos ? full : full.substr(model_end + 2);
        const std::size_t distance = std::min(base::edit_distance(wanted, full), base::edit_distance(wanted, bare));
        if (distance < best) {
            best = distance;
            closest = event.name;
        }
    }
    return closest.empty() ? "" : fmt::format("Did you mean '{}'? ", closest);
}

void describe_with_unit_masks(const pfm_event_info_t& event, const std::string& name,
                              std::vector<EventDescription>& events) {
    events.push_back({name, event.equiv != nullptr ? fmt::format("the same as {}", event.equiv) : event.desc});
    for (int i = 0; i < event.nattrs; ++i) {
        pfm_event_attr_info_t attribute{};
        attribute.size = sizeof attribute;
        if (pfm_get_event_attr_info(event.idx, i, PFM_OS_NONE, &attribute) != PFM_SUCCESS) continue;
        if (attribute.type == PFM_ATTR_UMASK) events.push_back({name + ":" + attribute.name, attribute.desc});
    }
}

}  // namespace

Event encode_event(const std::string& name) {
    Event event{name, {}};
    event.attributes.size = sizeof event.attributes;
    // libpfm4 reads every tracepoint's description when it starts, which the usual run should not wait for.
    if (name == "task-clock") {
        event.attributes.type = PERF_TYPE_SOFTWARE;
        event.attributes.config = PERF_COUNT_SW_TASK_CLOCK;
        return event;
    }
    start_libpfm();
    pfm_perf_encode_arg_t encoding{};
    encoding.attr = &event.attributes;
    encoding.size = sizeof encoding;
    const int status = pfm_get_os_event_encoding(name.c_str(), PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &encoding);
    if (status == PFM_SUCCESS && name.find(',') == std::string::npos) {
        event.attributes.size = sizeof event.attributes;
        return event;
    }
    throw base::UsageError(fmt::format("unknown event '{}': {}. {}`mpisample --list-events` shows all names.", name,
                                       status == PFM_SUCCESS ? "a run samples one event" : pfm_strerror(status),
                                       suggestion_for(name)));
}

std::vector<EventDescription> known_events() {
    start_libpfm();
    std::vector<EventDescription> events;
    for (int model = PFM_PMU_NONE; model < PFM_PMU_MAX; ++model) {
        pfm_pmu_info_t pmu{};
        pmu.size = sizeof pmu;
        if (pfm_get_pmu_info(static_cast<pfm_pmu_t>(model), &pmu) != PFM_SUCCESS || !pmu.is_present) continue;
        if (pmu.type == PFM_PMU_TYPE_UNCORE) continue;  // These count for a whole socket, not for a thread.
        for (int index = pmu.first_event; index != -1; index = pfm_get_event_next(index)) {
            pfm_event_info_t event{};
            event.size = sizeof event;
            if (pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS) continue;
            const bool generic = pmu.type == PFM_PMU_TYPE_OS_GENERIC;
            describe_with_unit_masks(
                event, generic ? base::to_lower(event.name) : fmt::format("{}::{}", pmu.name, event.name), events);
        }
    }
    return events;
}

}  // namespace mpisample::record::perf

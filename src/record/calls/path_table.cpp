#include "record/calls/path_table.hpp"

#include <bit>

namespace mpisample::tracer {

format::CallPathId PathTable::find_or_add(record::Recording& recording, Key key) {
    // Past this, only one path is added for each function and site, which keeps a file within its reader's limit.
    constexpr std::size_t most_paths_with_callers = 1 << 21;
    if (ids_.size() >= most_paths_with_callers && !ids_.contains(key)) {
        key.caller = format::no_call_path;
        key.callers_unknown = true;
    }
    const auto [entry, is_new] = ids_.try_emplace(key, ids_.size() + 1);
    if (!is_new) return entry->second;

    format::CallPath& path = unwritten_.emplace_back();
    path.caller = key.caller;
    path.callers_unknown = key.callers_unknown;
    if (key.site != 0) path.site = recording.agent_frame(std::bit_cast<base::PackedFrame>(key.site));
    if (shared::is_named(key.function)) {
        TraceMemory::Name name = memory_.name_at(static_cast<std::uint32_t>(key.function));
        path.kind = name.kind;
        path.name = std::move(name.text);
    } else {
        path.entry = recording.agent_frame(std::bit_cast<base::PackedFrame>(key.function));
    }
    return entry->second;
}

void PathTable::write(record::Recording& recording) {
    constexpr std::size_t usual_bytes_of_path = 12;
    if (unwritten_.empty()) return;
    const auto first = static_cast<format::CallPathId>(ids_.size() - unwritten_.size() + 1);
    format::add_call_paths(recording.writer(), first, unwritten_);
    recording.spend(usual_bytes_of_path * unwritten_.size());
    unwritten_.clear();
}

}  // namespace mpisample::tracer

#include "record/calls/path_table.hpp"

#include <bit>

#include "base/byte_reader.hpp"

namespace mpisample::record::calls {

FunctionName name_at(const channel::shared::Names& names, std::uint32_t place) {
    base::ByteReader in(names.text);
    in.seek(place);
    const auto kind = in.read<format::FunctionKind>();
    const bool is_mpi = kind == format::FunctionKind::mpi || kind == format::FunctionKind::counted_mpi;
    const base::Bytes text = in.take(in.read<std::uint8_t>());
    if (place == 0 || !in.ok()) return {format::FunctionKind::region, "[too many names]"};
    return {is_mpi ? kind : format::FunctionKind::region, {text.begin(), text.end()}};
}

format::Frame PathTable::frame_of(std::uint64_t bits) {
    return log_.frame_of(modules_.in_catalog(std::bit_cast<base::PackedFrame>(bits), pid_));
}

format::CallPathId PathTable::find_or_add(Key key) {
    // Beyond this many, new paths drop their callers. That keeps the file within the number of paths that a reader
    // accepts.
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
    if (key.site != 0) path.site = frame_of(key.site);
    if (key.function == caller) {
        path.kind = format::FunctionKind::caller;
    } else if (channel::shared::is_named(key.function)) {
        FunctionName name = name_at(names_, static_cast<std::uint32_t>(key.function));
        path.kind = name.kind;
        has_mpi_call_ |= name.kind == format::FunctionKind::mpi;
        path.name = std::move(name.text);
    } else {
        path.entry = frame_of(key.function);
    }
    if (format::is_traced(path.kind)) log_.mark_as_traced();
    return entry->second;
}

void PathTable::write() {
    constexpr std::size_t usual_bytes_of_path = 12;
    if (unwritten_.empty()) return;
    const auto first = static_cast<format::CallPathId>(ids_.size() - unwritten_.size() + 1);
    format::add_call_paths(log_.writer(), first, unwritten_);
    log_.spend(usual_bytes_of_path * unwritten_.size());
    unwritten_.clear();
}

}  // namespace mpisample::record::calls

#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "format/trace_records.hpp"
#include "record/agent_modules.hpp"
#include "record/storage/sample_log.hpp"

namespace mpisample::record::calls {

struct FunctionName {
    format::FunctionKind kind;
    std::string text;
};
FunctionName name_at(const channel::shared::Names& names, std::uint32_t place);

/// Assigns the file's call-path ids to the nodes of all threads' call trees. Equal paths in different threads share
/// one.
class PathTable {
public:
    /// The Key::function of a path element that is only a caller's location (format::FunctionKind::caller).
    static constexpr std::uint64_t caller = 0;

    struct Key {
        format::CallPathId caller = format::no_call_path;
        std::uint64_t function = 0;
        std::uint64_t site = 0;  ///< The bits of a base::PackedFrame, or 0.
        bool callers_unknown = false;

        auto fields() const { return std::tie(caller, function, site, callers_unknown); }
        bool operator<(const Key& other) const { return fields() < other.fields(); }
    };

    /// `pid` is the program's.
    PathTable(const channel::shared::Names& names, record::AgentModules& modules, record::SampleLog& log, pid_t pid)
        : names_(names), modules_(modules), log_(log), pid_(pid) {}

    format::CallPathId find_or_add(Key key);

    /// Writes the definitions of the new paths. They must precede the records that use them.
    void write();

    bool has_mpi_call() const { return has_mpi_call_; }

private:
    format::Frame frame_of(std::uint64_t bits);

    const channel::shared::Names& names_;
    record::AgentModules& modules_;
    record::SampleLog& log_;
    pid_t pid_;
    std::map<Key, format::CallPathId> ids_;
    std::vector<format::CallPath> unwritten_;
    bool has_mpi_call_ = false;
};

}  // namespace mpisample::record::calls

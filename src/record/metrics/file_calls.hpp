#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "record/sampling/module_catalog.hpp"
#include "record/sampling/outside_walker.hpp"

namespace mpisample::record {

/// Recognises stacks that are in a read, write or similar call on a file, and appends a label frame with the file's
/// path. The stack alone does not tell a file from a socket, a pipe or a device, so the descriptor is looked up in
/// /proc.
class FileCalls {
public:
    enum class Action : std::uint8_t { reads, writes, other, closes };

    /// How many on-CPU samples were in reads or writes: of files, and of anything else.
    struct Tally {
        std::uint32_t on_files = 0, elsewhere = 0;
    };

    explicit FileCalls(ModuleCatalog& catalog) : catalog_(catalog) {}

    /// `argument` is the first argument of the thread's current system call, or negative if that is unknown. The result
    /// is valid until the next call.
    Stack label(pid_t pid, Stack stack, std::int64_t argument, bool on_cpu);

    /// Whether any read or write has been sampled whose descriptor could not be recovered.
    bool has_lost_descriptor() const { return has_lost_descriptor_; }

    /// Returns the tally and resets it.
    Tally take_tally(Action action);

private:
    using Label = std::optional<base::PackedFrame>;  ///< Empty if the descriptor is not a file's.

    struct Function {
        std::uint64_t start, end;
        Action action;
    };
    struct Target {
        std::string link;
        Label label;
        std::int64_t read_at_ns = 0;
    };

    const std::vector<Function>* functions_of(std::uint32_t module);
    Label label_of(pid_t pid, int descriptor, Action action);
    base::PackedFrame file_label(std::string_view path);

    ModuleCatalog& catalog_;
    std::map<std::uint32_t, std::optional<std::vector<Function>>> functions_;  ///< Only the C library has any.
    std::map<std::pair<pid_t, int>, Target> targets_;
    std::map<std::uint64_t, Label> by_callers_;
    std::set<std::string, std::less<>> paths_;
    std::array<Tally, 4> tallies_{};  ///< By Action.
    std::vector<base::PackedFrame> frames_;
    bool has_lost_descriptor_ = false;
};

}  // namespace mpisample::record

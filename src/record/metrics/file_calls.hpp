#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "record/sampling/module_catalog.hpp"
#include "record/sampling/outside_walker.hpp"

namespace mpisample::record {

/// Finds the stacks that are in a call on a file, and ends them with a label that names it. Only the descriptor tells
/// such a call from one on a socket, a pipe or a device.
class FileCalls {
public:
    enum class Action : std::uint8_t { reads, writes, other, closes };

    /// Samples on the CPU, in calls that move bytes.
    struct Tally {
        std::uint32_t on_files = 0, elsewhere = 0;
    };

    explicit FileCalls(ModuleCatalog& catalog) : catalog_(catalog) {}

    /// `argument` is the first of the system call that the thread is in, or negative. The result lasts until the next
    /// call.
    Stack label(pid_t pid, Stack stack, std::int64_t argument, bool on_cpu);

    /// Whether there has been a call of which nothing told the descriptor.
    bool has_lost_descriptor() const { return has_lost_descriptor_; }

    /// Since it was last taken.
    Tally take_tally(Action action);

private:
    using Label = std::optional<base::PackedFrame>;  ///< Nothing for what is no file.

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

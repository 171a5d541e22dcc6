#pragma once

#include <map>
#include <optional>

#include "record/sampling/task_table.hpp"

namespace mpisample::record {

/// Memory and I/O of all the rank's processes together, in bytes.
struct ProcessFigures {
    std::uint64_t resident = 0;
    std::uint64_t peak = 0;  ///< The largest VmHWM of any one process.
    bool has_traffic = false;
    std::uint64_t read = 0, written = 0;
};

/// Reads ProcessFigures from /proc.
class ProcessMeter {
public:
    ProcessFigures read(const TaskTable& tasks);

private:
    struct Files {
        base::Descriptor status, stat, io;  ///< Kept open: a zombie's files cannot be opened without privilege.
    };
    std::map<pid_t, Files> files_;
};

}  // namespace mpisample::record

#pragma once

#include <map>
#include <optional>

#include "record/sampling/task_table.hpp"

namespace mpisample::record {

/// Of all the rank's processes together, in bytes.
struct ProcessFigures {
    std::uint64_t resident = 0;
    std::uint64_t peak = 0;  ///< The most that one of them has ever had resident, by the kernel's own mark.
    bool has_traffic = false;
    std::uint64_t read = 0, written = 0;
};

/// Reads them from /proc.
class ProcessMeter {
public:
    ProcessFigures read(const TaskTable& tasks);

private:
    struct Files {
        base::Descriptor status, stat, io;  ///< Those of a process that has ended cannot be opened without privilege.
    };
    std::map<pid_t, Files> files_;
};

}  // namespace mpisample::record

#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace mpisample::record {

/// The names that a process gives its generated code in /tmp/perf-PID.map, as Linux's
/// tools/perf/Documentation/jit-interface.txt describes it. Later lines replace earlier ones.
class PerfMap {
public:
    explicit PerfMap(pid_t pid);

    /// Reads the lines that have been added, unless it was called a moment ago. A file that was last written before
    /// `run_start_ns` (CLOCK_REALTIME) is ignored, as left by an earlier process with the same pid. Returns a warning
    /// if the file cannot be trusted.
    std::string update(std::int64_t run_start_ns);

    /// Empty if the address has no name.
    std::string_view name_at(std::uint64_t address) const;

private:
    struct Function {
        std::uint64_t end;
        std::string name;
    };

    /// `has_settled` is true if the file has not grown since the last update.
    void read_on(int fd, bool has_settled);
    void add(std::string_view line);

    std::string path_;
    std::map<std::uint64_t, Function> functions_;  ///< By their start.
    ino_t inode_ = 0;
    off_t read_ = 0, size_ = 0;
    std::int64_t next_update_ns_ = 0;
};

}  // namespace mpisample::record

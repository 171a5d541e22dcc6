#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <mutex>
#include <set>

#include "base/file.hpp"

namespace mpisample::record {

/// The wrapper's mapping of a file in a container's image. It keeps the image's mount busy: Apptainer would wait for
/// it at the container's end, complain, and kill the process that serves the mount. So the mapping is given up once
/// the processes that use the file have ended. Much points into it, so its addresses stay, with zeros behind them,
/// and get the file back if another container uses it.
class ImageFile {
public:
    explicit ImageFile(std::span<std::uint8_t> mapped) : mapped_(mapped) {}

    bool is_mapped() const { return !users_.empty(); }
    bool is_used_by(pid_t pid) const { return users_.contains(pid); }

    /// `file` may be empty if it is mapped.
    void add_user(pid_t pid, const base::Descriptor& file = {});

    /// Forgets the users that have ended. After the last, it gives an object whose end, on any thread, gives up the
    /// mapping. So whatever still has to read the file can do that first.
    std::shared_ptr<void> drop_users_if(const std::function<bool(pid_t)>& has_ended);

private:
    std::span<std::uint8_t> mapped_;
    std::set<pid_t> users_;
    std::mutex mutex_;
    std::uint64_t times_mapped_ = 0;
};

}  // namespace mpisample::record

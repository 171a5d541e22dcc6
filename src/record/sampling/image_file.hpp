#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <mutex>
#include <set>

#include "base/file.hpp"

namespace mpisample::record {

/// The wrapper's mapping of a file in a container's image. Such a mapping keeps the image's mount busy: at the
/// container's end Apptainer would wait for it, complain, and kill the process that serves the mount. So the file is
/// unmapped once all processes that use it have ended. Many pointers lead into it, so its address range stays reserved,
/// filled with zeros. The file is mapped there again if another container uses it.
class ImageFile {
public:
    explicit ImageFile(std::span<std::uint8_t> mapped) : mapped_(mapped) {}

    bool is_mapped() const { return !users_.empty(); }
    bool is_used_by(pid_t pid) const { return users_.contains(pid); }

    /// `file` is needed only if the file is not mapped at present.
    void add_user(pid_t pid, const base::Descriptor& file = {});

    /// Removes the users that have ended. If that was the last, it returns an object whose destruction, on any thread,
    /// unmaps the file. So the caller can first let others finish reading it.
    std::shared_ptr<void> drop_users_if(const std::function<bool(pid_t)>& has_ended);

private:
    std::span<std::uint8_t> mapped_;
    std::set<pid_t> users_;
    std::mutex mutex_;
    std::uint64_t times_mapped_ = 0;
};

}  // namespace mpisample::record

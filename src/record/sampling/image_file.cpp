#include "record/sampling/image_file.hpp"

#include <sys/mman.h>

namespace mpisample::record {

void ImageFile::add_user(pid_t pid, const base::Descriptor& file) {
    if (!is_mapped()) {
        const std::lock_guard lock(mutex_);
        ++times_mapped_;
        if (mmap(mapped_.data(), mapped_.size(), PROT_READ, MAP_PRIVATE | MAP_FIXED, file.get(), 0) == MAP_FAILED)
            return;
    }
    users_.insert(pid);
}

std::shared_ptr<void> ImageFile::drop_users_if(const std::function<bool(pid_t)>& has_ended) {
    if (std::erase_if(users_, has_ended) == 0 || is_mapped()) return nullptr;
    const auto give_up = [this, times_mapped = times_mapped_](void* /*self*/) {
        const std::lock_guard lock(mutex_);
        if (times_mapped == times_mapped_)
            (void)mmap(mapped_.data(), mapped_.size(), PROT_READ, MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS, -1, 0);
    };
    return {this, give_up};
}

}  // namespace mpisample::record

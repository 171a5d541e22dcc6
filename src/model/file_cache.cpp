#include "model/file_cache.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"

namespace mpisample::model {
namespace {

base::Descriptor scratch_file(std::uint64_t size) {
    const char* const chosen = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe): nothing changes it.
    const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp";
    struct statvfs space {};
    if (statvfs(folder.c_str(), &space) == 0 && size <= space.f_bavail / 2 * space.f_frsize) {
        std::string path = folder + "/mpisample-XXXXXX";
        base::Descriptor file(mkostemp(path.data(), O_CLOEXEC));
        if (file && unlink(path.c_str()) == 0) return file;
    }
    base::tell(
        fmt::format("{} cannot hold a copy of the run's {} MB, so its files are read several times. To avoid that, "
                    "set TMPDIR to a local folder with twice that room.",
                    folder, size >> 20));
    return {};
}

}  // namespace

FileCache::FileCache(const Run& run, std::uint64_t memory_bytes) {
    const auto page = static_cast<std::uint64_t>(getpagesize());
    std::uint64_t size = 0;
    for (const RunFile& file : run.files) {
        places_.push_back(size);
        size += (file.size + page - 1) / page * page;
    }
    // Writing beyond `ulimit -f` would end the process.
    if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) != 0 || size > limit.rlim_cur) return;
    copies_ = size <= memory_bytes ? base::memory_file() : scratch_file(size);
}

std::optional<std::uint64_t> FileCache::keep(std::size_t index, const RunFile& file) const {
    if (!copies_) return std::nullopt;
    const base::Descriptor original = base::open_for_reading(file.path);
    std::vector<char> buffer(std::min<std::uint64_t>(file.size, 1 << 20));
    for (std::uint64_t done = 0; done < file.size;) {
        const ssize_t got =
            read(original.get(), buffer.data(), std::min<std::uint64_t>(buffer.size(), file.size - done));
        const auto place = static_cast<off_t>(places_[index] + done);
        if (got <= 0 || pwrite(copies_.get(), buffer.data(), got, place) != got) return std::nullopt;
        done += got;
    }
    return places_[index];
}

base::Mapping FileCache::map(std::uint64_t place, const RunFile& file) const {
    return base::Mapping::shared(copies_.get(), file.size, place);
}

}  // namespace mpisample::model

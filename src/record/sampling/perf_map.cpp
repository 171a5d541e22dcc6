#include "record/sampling/perf_map.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <utility>

#include "base/clock.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "channel/labels.hpp"

namespace mpisample::record {
namespace {

/// These bound the wrapper's memory, and the time that one round takes.
constexpr std::size_t most_generated_functions = 1 << 18;
constexpr std::size_t perf_map_block = 64 << 10;
constexpr int most_perf_map_blocks = 64;

bool take_hex(std::string_view& text, std::uint64_t& value) {
    text = base::trim(text);
    if (text.starts_with("0x")) text.remove_prefix(2);
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, 16);
    text.remove_prefix(static_cast<std::size_t>(end - text.data()));
    return error == std::errc() && (text.starts_with(' ') || text.starts_with('\t'));
}

}  // namespace

PerfMap::PerfMap(pid_t pid) : path_(fmt::format("/tmp/perf-{}.map", pid)) {}

std::string PerfMap::update(std::int64_t run_start_ns) {
    const std::int64_t now_ns = base::monotonic_ns();
    if (now_ns < next_update_ns_) return "";
    next_update_ns_ = now_ns + base::ns_per_ms / 4;

    // Any user can put a file, a symbolic link or a FIFO at this path.
    const base::Descriptor file(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY));
    if (!file && errno != ELOOP && errno != EACCES) return "";
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid()) {
        return "generated code has no names, because its /tmp/perf-PID.map is not a plain file of yours. Have the "
               "old maps in /tmp removed.";
    }
    // Allow a second, since some file systems store only whole seconds.
    if (status.st_mtim.tv_sec + 1 < run_start_ns / base::ns_per_second) return "";
    if (status.st_ino != inode_ || status.st_size < read_) {
        functions_.clear();
        inode_ = status.st_ino;
        read_ = 0;
    }
    if (status.st_size > read_) read_on(file.get(), std::exchange(size_, status.st_size) == status.st_size);
    return "";
}

void PerfMap::read_on(int fd, bool has_settled) {
    std::string block(perf_map_block, '\0');
    for (int blocks = 0; blocks < most_perf_map_blocks; ++blocks) {
        const ssize_t size = pread(fd, block.data(), block.size(), read_);
        std::string_view text(block.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
        for (std::size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
            add(text.substr(0, end));
            text.remove_prefix(end + 1);
            read_ += static_cast<off_t>(end + 1);
        }
        if (text.size() == block.size()) read_ += size;  // A line that fills the block is passed over.
        if (size == static_cast<ssize_t>(block.size())) continue;
        // A last line without a newline may still be being written, so it is read again until it has one.
        if (has_settled) add(text);
        return;
    }
}

void PerfMap::add(std::string_view line) {
    std::uint64_t start = 0, size = 0;
    if (!take_hex(line, start) || !take_hex(line, size) || start + size <= start) return;
    auto first = functions_.lower_bound(start);
    if (first != functions_.begin() && std::prev(first)->second.end > start) --first;
    functions_.erase(first, functions_.lower_bound(start + size));
    if (functions_.size() < most_generated_functions)
        functions_[start] = {start + size, std::string(base::trim(line).substr(0, channel::Labels::longest_text))};
}

std::string_view PerfMap::name_at(std::uint64_t address) const {
    const auto after = functions_.upper_bound(address);
    if (after == functions_.begin() || address >= std::prev(after)->second.end) return {};
    return std::prev(after)->second.name;
}

}  // namespace mpisample::record

#include "record/storage/announcer.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <bit>
#include <cerrno>
#include <utility>

#include "base/error.hpp"
#include "base/hash.hpp"

namespace mpisample::record {

Announcer::Announcer(std::string run_name, std::uint32_t rank, std::uint32_t first_rank)
    : run_name_(std::move(run_name)), rank_(rank), first_rank_(first_rank) {}

bool Announcer::is_new(const std::string& text) {
    const std::lock_guard lock(mutex_);
    return told_.insert(text).second;
}

void Announcer::tell_by_folder(const std::string& run_folder, const std::string& text, const std::string& topic) {
    const std::string& key = topic.empty() ? text : topic;
    const std::string mark = fmt::format("{}/.said-{:016x}", run_folder, base::stable_hash(key.data(), key.size()));
    if (base::Descriptor(open(mark.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666))) {
        base::tell(text);
    } else if (errno != EEXIST) {
        tell_by_rank(text, false);
    }
}

void Announcer::tell_by_rank(const std::string& text, bool is_late) {
    constexpr std::uint32_t low_ranks = 16;
    const bool is_first = rank_ == first_rank_;
    const bool stands_in = is_late && (rank_ - first_rank_ < low_ranks || std::has_single_bit(rank_));
    if (!(is_first || stands_in) || !is_new(text)) return;
    if (claim_on_node(text) || is_first) base::tell(text);
}

/// A node-wide lock: the name of an abstract socket stays taken as long as this process lives, and leaves no file
/// behind.
bool Announcer::claim_on_node(const std::string& text) {
    sockaddr_un address{AF_UNIX, {}};
    const std::uint64_t key =
        base::stable_hash(text.data(), text.size(), base::stable_hash(run_name_.data(), run_name_.size()));
    fmt::format("mpisample-{:016x}", key).copy(address.sun_path + 1, sizeof address.sun_path - 1);
    base::Descriptor claim(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (bind(claim.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) return false;
    const std::lock_guard lock(mutex_);
    claims_.push_back(std::move(claim));
    return true;
}

}  // namespace mpisample::record

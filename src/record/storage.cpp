#include "mpisample/record/storage.hpp"

#include <fmt/core.h>

#include <cerrno>

#include "mpisample/base/clock.hpp"
#include "mpisample/base/error.hpp"

namespace mpisample::record {
namespace {

constexpr std::size_t most_pending_bytes = 8 << 20;
constexpr std::int64_t write_patience_s = 5;
constexpr std::int64_t copy_patience_s = 20;

}  // namespace

Storage::Storage(Destination destination, Announcer& announcer)
    : destination_(std::move(destination)), announcer_(announcer) {}

void Storage::open() {
    writer_.post([this] {
        try {
            rank_file_ = create_rank_file(destination_);
        } catch (const base::Error& error) {
            return fail(error.what());
        }
        if (!rank_file_.warning.empty()) announcer_.tell_by_folder(rank_file_.run_folder, rank_file_.warning);
    });
}

void Storage::fail(const std::string& text) {
    failed_ = true;
    if (rank_file_.file) return announcer_.tell_by_folder(rank_file_.run_folder, text);
    announcer_.tell_by_rank(text, false);
    const bool is_late = finishing_.get_future().wait_for(std::chrono::seconds(2)) == std::future_status::timeout;
    announcer_.tell_by_rank(text, is_late);
}

void Storage::append(std::vector<std::uint8_t> bytes) {
    pending_bytes_ += bytes.size();
    writer_.post([this, bytes = std::move(bytes)] {
        if (!failed_ && !base::write_all(rank_file_.file.get(), bytes)) {
            fail(fmt::format("cannot write to '{}': {}. The recording ends here and the program runs on. {}",
                             destination_.output, base::errno_text(errno), storage_remedy(errno)));
        }
        pending_bytes_ -= bytes.size();
    });
}

void Storage::announce(std::string text, std::string topic) {
    writer_.post([this, text = std::move(text), topic = std::move(topic)] {
        if (!failed_) announcer_.tell_by_folder(rank_file_.run_folder, text, topic);
    });
}

void Storage::copy_in_background(std::function<void(const std::string&)> job) {
    // By way of the writer, which knows the folder only once it has made the file.
    writer_.post([this, job = std::move(job)] {
        if (!failed_) copier_.post([this, job] { job(rank_file_.run_folder); });
    });
}

bool Storage::is_backed_up() const {
    return pending_bytes_ > most_pending_bytes;
}

void Storage::finish() {
    finishing_.set_value();
    const bool done = writer_.finish(write_patience_s * base::ns_per_second) &&
                      copier_.finish(copy_patience_s * base::ns_per_second) &&
                      writer_.finish(write_patience_s * base::ns_per_second);
    if (done || !copier_.failure().empty()) return;
    announcer_.tell_by_rank(fmt::format("the file system of '{}' has stalled, so the recording is incomplete. Choose a "
                                        "folder on another one with -o.",
                                        destination_.output),
                            false);
}

}  // namespace mpisample::record

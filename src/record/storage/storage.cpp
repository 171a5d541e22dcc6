#include "record/storage/storage.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "elf/keep.hpp"

namespace mpisample::record {
namespace {

constexpr std::size_t most_pending_bytes = 8 << 20;
constexpr std::int64_t write_patience_s = 5;
constexpr std::int64_t copy_patience_s = 20;

}  // namespace

Storage::Storage(Destination destination, Announcer& announcer)
    : destination_(std::move(destination)), announcer_(announcer) {}

void Storage::share_among(std::uint32_t ranks) {
    ranks_ = ranks;
    space_.share_among(ranks);
}

void Storage::open() {
    writer_.post([this] {
        try {
            rank_file_ = create_rank_file(destination_);
        } catch (const base::Error& error) {
            return fail(error.what());
        }
        if (!rank_file_.warning.empty()) announcer_.tell_by_folder(rank_file_.run_folder, rank_file_.warning);
        if (!needs_pushing(rank_file_.file.get())) return;
        delivery_delay_ns_ = pushes_.emplace(destination_.rank, ranks_, base::monotonic_ns()).longest_delay_ns();
    });
}

void Storage::fail(const std::string& text) {
    failed_ = true;
    if (!rank_file_.run_folder.empty()) return announcer_.tell_by_folder(rank_file_.run_folder, text);
    announcer_.tell_by_rank(text, false);
    const bool is_late = finishing_.get_future().wait_for(std::chrono::seconds(2)) == std::future_status::timeout;
    announcer_.tell_by_rank(text, is_late);
}

void Storage::fail_to_write(const std::string& cause, int error) {
    fail(fmt::format("cannot write to '{}': {}. The recording {}. {}", destination_.output, cause,
                     rank_file_.file ? "ends here and the program runs on" : "may be incomplete",
                     storage_remedy(error)));
    if (error == ENOSPC || error == EDQUOT) give_up_copies();
}

void Storage::append(std::vector<std::uint8_t> bytes) {
    pending_bytes_ += bytes.size();
    writer_.post([this, bytes = std::move(bytes)] {
        if (failed_ || !rank_file_.file) {
            pending_bytes_ -= bytes.size();
            return;
        }
        waiting_.insert(waiting_.end(), bytes.begin(), bytes.end());
        write_waiting(!has_written_);
        push_if_due(bytes.size());
    });
}

void Storage::write_waiting(bool is_last_chance) {
    const bool fits = space_.take(rank_file_.file.get(), waiting_.size());
    if (space_.room() != Room::all) give_up_copies();
    if (!fits) {
        if (is_last_chance) fail_to_write("No space left but a reserve for the job", ENOSPC);
        return;
    }
    const std::vector<std::uint8_t> bytes = std::exchange(waiting_, {});
    const int error = base::write_all(rank_file_.file.get(), bytes) ? 0 : errno;
    pending_bytes_ -= bytes.size();
    has_written_ = true;
    if (error != 0) fail_to_write(base::errno_text(error), error);
}

void Storage::push_if_due(std::uint64_t last_write_size) {
    // If data has piled up behind a slow push, first get all of it into the page cache, where it survives a SIGKILL.
    if (!pushes_ || failed_ || pending_bytes_ > waiting_.size()) return;
    const std::int64_t begin_ns = base::monotonic_ns();
    if (!pushes_->is_due(begin_ns, last_write_size)) return;
    // The kernel reports a failed write only once, so close() will not tell of it again.
    if (const int error = fdatasync(rank_file_.file.get()) == 0 ? 0 : errno; error != 0 && error != EINTR)
        fail_to_write(base::errno_text(error), error);
    pushes_->note_push(begin_ns, base::monotonic_ns());
}

void Storage::close() {
    if (!failed_ && !waiting_.empty()) write_waiting(true);
    if (failed_ || !rank_file_.file || rank_file_.file.close()) return;
    const int error = errno;
    fail_to_write(base::errno_text(error), error);
}

void Storage::hold_copies(const std::vector<std::string>& paths) {
    copies_.insert(copies_.end(), paths.begin(), paths.end());
}

void Storage::give_up_copies() {
    copier_.post([this] {
        if (copies_.empty()) return;
        for (const std::string& path : std::exchange(copies_, {})) elf::give_up_copy(path);
        announcer_.tell_by_folder(rank_file_.run_folder,
                                  "the file system is short of space, so the run's copies of binaries were removed. "
                                  "Leave the program and its libraries as they are until you have collapsed the run.");
    });
}

void Storage::announce(std::string text, std::string topic) {
    writer_.post([this, text = std::move(text), topic = std::move(topic)] {
        if (!failed_) announcer_.tell_by_folder(rank_file_.run_folder, text, topic);
    });
}

void Storage::copy_in_background(std::function<void(const std::string&)> job) {
    // This goes through the writer's queue, since the folder is known only once the writer has created the file.
    writer_.post([this, job = std::move(job)] {
        if (!failed_) copier_.post([this, job] { job(rank_file_.run_folder); });
    });
}

bool Storage::is_backed_up() const {
    return pending_bytes_ > most_pending_bytes;
}

void Storage::finish() {
    finishing_.set_value();
    writer_.post([this] { close(); });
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

#include "output/export/rank_output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <nlohmann/json.hpp>

#include "model/parallel.hpp"
#include "output/folded.hpp"
#include "output/table.hpp"

namespace mpisample::output {
namespace {

constexpr std::size_t most_buffered = 8 << 20;

/// Lets the ranks write one after another. Once one has failed, the others neither wait nor write.
class OrderedOutput {
public:
    explicit OrderedOutput(OutputFile& file) : file_(file) {}

    void write(std::size_t index, std::string_view text, bool is_last) {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return next_index_ == index || failed_; });
        if (!failed_) file_.write(text);
        if (!is_last) return;
        ++next_index_;
        changed_.notify_all();
    }

    void fail() {
        const std::lock_guard lock(mutex_);
        failed_ = true;
        changed_.notify_all();
    }

private:
    OutputFile& file_;
    std::mutex mutex_;
    std::condition_variable changed_;
    std::size_t next_index_ = 0;
    bool failed_ = false;
};

}  // namespace

void write_ranks(const model::Profile& profile, OutputFile& file,
                 const std::function<void(std::size_t, model::RankReader&, const RankWrite&)>& encode) {
    OrderedOutput ordered(file);
    model::for_each_index(profile.ranks.size(), profile.selection.jobs, "exporting", [&](std::size_t index, unsigned) {
        try {
            std::string buffer;
            encode(index, *profile.open_rank(index), [&](std::string_view text) {
                buffer += text;
                if (buffer.size() < most_buffered) return;
                ordered.write(index, buffer, false);
                buffer.clear();
            });
            ordered.write(index, buffer, true);
        } catch (...) {
            ordered.fail();
            throw;
        }
    });
}

std::string rank_title(const model::RunFile& rank) {
    return fmt::format("rank {} ({})", rank.rank, rank.host);
}

std::string thread_title(const format::Thread& thread) {
    return fmt::format("{} {} thread {}", thread.program, thread.pid, thread.number);
}

std::string json_string(std::string_view bytes) {
    return Json(printable(bytes)).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace mpisample::output

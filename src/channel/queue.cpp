#include "channel/queue.hpp"

#include <bit>

namespace mpisample::channel {
namespace {

using ReportWords = std::array<std::uint64_t, sizeof(Report) / sizeof(std::uint64_t)>;
constexpr std::size_t report_words = std::tuple_size_v<ReportWords>;
constexpr std::size_t most_words = report_words + base::max_stack_depth;
static_assert(most_words <= queue_words);

}  // namespace

bool Queue::push(Report report, std::span<const base::PackedFrame> added) {
    std::uint64_t position = memory_->written.load(std::memory_order_relaxed);
    if (words_waiting() + report_words + added.size() > queue_words) return false;
    report.added = static_cast<std::uint16_t>(added.size());
    for (const std::uint64_t word : std::bit_cast<ReportWords>(report)) memory_->words[position++ % queue_words] = word;
    for (auto frame = added.rbegin(); frame != added.rend(); ++frame)
        memory_->words[position++ % queue_words] = frame->bits();
    memory_->written.store(position, std::memory_order_release);
    return true;
}

bool Queue::pop(Report& report, std::span<base::PackedFrame> stack, std::uint32_t& depth) {
    const std::uint64_t waiting = words_waiting();
    if (waiting == 0) return false;
    const std::uint64_t start = memory_->read.load(std::memory_order_relaxed);
    std::uint64_t position = start;
    ReportWords words;
    for (std::uint64_t& word : words) word = memory_->words[position++ % queue_words];
    report = std::bit_cast<Report>(words);

    const bool sound = waiting <= queue_words && report_words + report.added <= waiting && report.kept <= depth &&
                       std::size_t{report.kept} + report.added <= stack.size() && report.cause <= Cause::thread_end;
    if (!sound) {
        depth = 0;
        memory_->read.store(start + waiting, std::memory_order_release);
        return false;
    }
    for (depth = report.kept; depth < std::uint32_t{report.kept} + report.added; ++depth) {
        stack[depth] = std::bit_cast<base::PackedFrame>(memory_->words[position++ % queue_words]);
    }
    memory_->read.store(position, std::memory_order_release);
    return true;
}

std::uint64_t Queue::words_waiting() const {
    return memory_->written.load(std::memory_order_acquire) - memory_->read.load(std::memory_order_acquire);
}

bool Queue::has_room_for_any() const {
    return words_waiting() + most_words <= queue_words;
}

}  // namespace mpisample::channel

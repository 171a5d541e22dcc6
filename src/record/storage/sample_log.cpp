#include "record/storage/sample_log.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "format/kept_code.hpp"
#include "format/trace_records.hpp"

namespace mpisample::record {
namespace {

// Upper estimates of the records' sizes, for staying within --max-size.
constexpr std::uint64_t sample_bytes = 12;
constexpr std::uint64_t stack_bytes = 16;
constexpr std::uint64_t definition_bytes = 80;

/// The cost of copying and looking up a frame that differs from the thread's last stack.
constexpr std::int64_t frame_cost_ns = 30;

/// The extra cost of a frame that makes a new stack, which is defined, compressed and written. A reader has to hold all
/// stacks in memory, so the price rises with their number. That way a recursion that never repeats itself adds ever
/// fewer.
std::int64_t new_stack_cost_ns(format::StackId stacks_so_far) {
    return std::min<std::int64_t>(100 + stacks_so_far / 1000, 4000);
}

/// The limit for all flushes but the last. The rest is reserved for the counts, the lost samples and the ending.
std::uint64_t room_before_last_flush(std::uint64_t max_size) {
    return max_size - 1024 - max_size / 5;
}

}  // namespace

SampleLog::SampleLog(const format::Header& header, Bounds bounds, ModuleCatalog& catalog, Storage& storage)
    : writer_(header),
      bounds_(bounds),
      period_ns_(header.event_is_time ? static_cast<std::int64_t>(header.period) : 0),
      catalog_(catalog),
      storage_(storage),
      names_(storage, header.world_size, bounds.keep_binaries) {
    if (bounds.keep_binaries != 0 && format::keeps_code(header.rank)) code_.emplace(catalog);
    storage_.share_among(header.world_size);
}

std::int64_t SampleLog::file_time(std::int64_t time_ns) const {
    return std::clamp(time_ns, bounds_.begin_ns, bounds_.end_ns) - bounds_.begin_ns;
}

format::ThreadId SampleLog::thread_of(Task& task) {
    if (task.thread) return *task.thread;
    if (late_threads_) return *late_threads_;
    format::Thread thread{static_cast<std::uint32_t>(task.process->pid), static_cast<std::uint32_t>(task.tid),
                          task.program, task.number, file_time(task.start_ns)};
    if (reached_max_size_) {
        // Number 0 would make it a main thread, whose time readers add up as the run's.
        thread.number = std::max<std::uint32_t>(thread.number, 1);
        return *(late_threads_ = writer_.add_thread(thread));
    }
    task.thread = writer_.add_thread(thread);
    spend(definition_bytes + task.program.size());
    return *task.thread;
}

void SampleLog::end_thread(Task& task, std::int64_t time_ns) {
    if (task.thread) writer_.end_thread(*task.thread, file_time(time_ns));
    task.thread.reset();
}

format::ModuleId SampleLog::module_id(KnownModule& module) {
    if (module.id) return *module.id;
    module.description.first_seen_ns = file_time(base::monotonic_ns());
    module.id = writer_.add_module(module.description);
    if (const std::string warning = python_warning(module); !warning.empty()) warn(warning);
    spend(definition_bytes + module.description.path.size() + module.description.name.size());
    names_.add_module(*module.id, module);
    return *module.id;
}

format::Frame SampleLog::frame_of(base::PackedFrame frame) {
    const format::Frame in_file{module_id(catalog_[frame.module()]), frame.address()};
    names_.add_frame(in_file);
    return in_file;
}

base::PackedFrame SampleLog::with_generated_name(Process& process, base::PackedFrame frame) {
    if (const std::string warning = process.perf_map.update(real_start_ns_); !warning.empty()) warn(warning);
    const std::string_view name = process.perf_map.name_at(frame.address());
    return name.empty() ? frame : catalog_.label_frame(format::ModuleKind::generated, name, "", 0);
}

format::StackId SampleLog::extend(format::StackId caller, format::Frame frame) {
    const format::StackId stack = writer_.extend_stack(caller, frame);
    stack_cost_ns_ += frame_cost_ns;
    if (stack <= newest_stack_) return stack;
    newest_stack_ = stack;
    stack_cost_ns_ += new_stack_cost_ns(stack);
    names_.add_frame(frame);
    spend(stack_bytes);
    return stack;
}

void SampleLog::note_tail_call(base::PackedFrame caller, base::PackedFrame callee) {
    const auto target = tail_calls_.missing_between(caller, callee);
    if (!target) return;
    const format::Frame function = frame_of({caller.module(), *target});
    format::add_call_target(writer_, {{function.module, caller.address()}, function.address});
    spend(stack_bytes);
}

format::StackId SampleLog::stack_of(Task& task, std::int64_t time_ns, Stack stack,
                                    std::span<const std::uint64_t> kernel_frames) {
    if (time_ns < bounds_.begin_ns || loses_samples()) return format::empty_stack;
    auto& path = task.memo.path;
    if (std::exchange(task.memo.truncation, stack.truncation) != stack.truncation) path.clear();
    std::size_t shared = 0;
    // Stop at an anonymous frame, which the perf map may have named since.
    while (shared < path.size() && shared < stack.frames.size() && path[shared].first == stack.frames[shared] &&
           stack.frames[shared].module() != ModuleCatalog::anonymous)
        ++shared;
    path.resize(shared);

    format::StackId id = format::empty_stack;
    if (!path.empty()) {
        id = path.back().second;
    } else if (stack.truncation != base::Truncation::none) {
        id = writer_.truncated_root(stack.truncation);
    }
    for (base::PackedFrame frame : stack.frames.subspan(shared)) {
        if (reached_max_size_) return format::empty_stack;
        if (frame.module() == ModuleCatalog::anonymous) frame = with_generated_name(*task.process, frame);
        const format::StackId newest = newest_stack_;
        id = extend(id, {module_id(catalog_[frame.module()]), frame.address()});
        if (id > newest && !path.empty()) note_tail_call(path.back().first, frame);
        path.emplace_back(frame, id);
    }
    if (code_ && !stack.frames.empty()) code_->add_sample(stack.frames.back());
    for (std::size_t i = kernel_frames.size(); i-- > 0;) {
        id = extend(id, {module_id(catalog_[ModuleCatalog::kernel]), kernel_frames[i] - (i == 0 ? 0 : 1)});
    }
    return id;
}

void SampleLog::add(Task& task, std::int64_t time_ns, format::SampleKind kind, std::uint64_t weight,
                    const Place& place) {
    using format::SampleKind;
    if (time_ns < bounds_.begin_ns) return;
    if (time_ns - period_ns_ > bounds_.end_ns) {
        const auto late =
            period_ns_ != 0 ? static_cast<std::uint64_t>((time_ns - bounds_.end_ns) / period_ns_) : weight;
        weight -= std::min(weight, late);
    }
    if (period_ns_ != 0 && bounds_.is_delayed) {
        weight = std::min(weight, static_cast<std::uint64_t>((time_ns - bounds_.begin_ns) / period_ns_) + 1);
    }
    if (weight == 0) return;
    const format::ThreadId thread = thread_of(task);
    const bool on_cpu = !is_off_cpu(kind);
    if (loses_samples() || (kind == SampleKind::running && place.stack == format::empty_stack)) {
        left_out_[{thread, on_cpu ? SampleKind::lost : kind}] += weight;
        return;
    }
    if (kind == SampleKind::system && place.in_page_fault) kind = SampleKind::faulting;
    write_sample({file_time(time_ns), thread, place.stack, place.region, kind, weight}, place.context);
}

void SampleLog::write_sample(const format::Sample& sample, const channel::ThreadContext& context) {
    const std::array<base::ContextField, 2> fields{
        {{base::ContextKey::turn, std::int64_t{context.turn} * 2 + (context.in_call ? 1 : 0)},
         {base::ContextKey::previous_class, context.previous_class}}};
    writer_.add_sample(sample, context.turn != 0 ? base::Context(fields) : base::Context());
    spend(context.turn != 0 ? 2 * sample_bytes : sample_bytes);
}

format::MetricId SampleLog::add_metric(const format::Metric& metric) {
    const format::MetricId id = writer_.add_metric(metric);
    spend(definition_bytes + metric.name.size());
    return id;
}

bool SampleLog::keeps_metrics_at(std::int64_t time_ns) const {
    return time_ns >= bounds_.begin_ns && time_ns <= bounds_.end_ns && !loses_samples();
}

void SampleLog::add_metric_sample(Task& task, std::int64_t time_ns, format::MetricId metric, std::uint64_t increase,
                                  const Place& place) {
    if (increase == 0 || place.paused || !keeps_metrics_at(time_ns)) return;
    write_sample(
        {file_time(time_ns), thread_of(task), place.stack, place.region, format::SampleKind::running, increase, metric},
        place.context);
}

void SampleLog::add_metric_value(std::int64_t time_ns, format::MetricId metric, std::uint64_t value) {
    if (!keeps_metrics_at(time_ns)) return;
    writer_.add_metric_value({metric, file_time(time_ns), value});
    spend(2 * sample_bytes);
}

SpanWriter::Sink SampleLog::sink_for(Task& task) {
    return [this, &task](format::SampleKind kind, std::int64_t end_ns, std::uint64_t weight, const Place& place) {
        if (!place.paused) add(task, end_ns, kind, weight, place);
    };
}

void SampleLog::note(const std::string& text) {
    if (notes_.insert(text).second) writer_.add_note(text);
}

void SampleLog::mark_as_traced() {
    if (!std::exchange(is_traced_, true)) format::mark_as_traced(writer_);
}

void SampleLog::note_rate(format::Rate rate) {
    if (rates_.insert(rate).second) writer_.add_rate(rate);
}

void SampleLog::warn(const std::string& text) {
    if (!notes_.contains(text)) unannounced_.push_back(text);
    note(text);
}

/// Only a flush shows how large the compressed records really are, so near a limit it flushes early.
void SampleLog::spend(std::uint64_t bytes) {
    estimated_bytes_ += bytes;
    const bool nears_max_size =
        bounds_.max_size != 0 && written_bytes_ + estimated_bytes_ > room_before_last_flush(bounds_.max_size);
    if (nears_max_size || (!loses_samples() && estimated_bytes_ > storage_.space().safe_write_size())) {
        flush(base::monotonic_ns());
    }
}

void SampleLog::write(std::vector<std::uint8_t> bytes) {
    written_bytes_ += bytes.size();
    estimated_bytes_ = 0;
    storage_.append(std::move(bytes));
    for (std::string& text : std::exchange(unannounced_, {})) storage_.announce(std::move(text));
    names_.flush();
}

void SampleLog::add_left_out(std::int64_t time_ns) {
    for (const auto& [key, weight] : std::exchange(left_out_, {})) {
        writer_.add_sample({file_time(time_ns), key.first, format::empty_stack, format::no_region, key.second, weight});
    }
}

/// Samples matter more than code, so code may take only a sixteenth of the room that is left.
void SampleLog::add_hot_code() {
    std::uint64_t room_bytes = is_full() ? 0 : storage_.space().safe_write_size();
    if (bounds_.max_size != 0)
        room_bytes = std::min(room_bytes, bounds_.max_size - std::min(bounds_.max_size, written_bytes_));
    if (code_) code_->write_hot(writer_, room_bytes / 16);
}

void SampleLog::follow_room() {
    room_ = storage_.room();
    writer_.keep_timeline(room_ < Room::only_counts);
    const auto warn_that = [this](const std::string& loss) {
        warn("the file system is short of space, so " + loss + ". Free some, or choose another folder with -o.");
    };
    if (room_ >= Room::no_traced_timelines && is_traced_) {
        warn_that("traced calls are counted but left out of the timeline");
    }
    if (room_ == Room::only_counts)
        warn_that("samples keep their stacks but not their times, and timelines show [lost]");
    if (room_ == Room::none) warn_that("samples are counted as [lost]");
    for (std::string& text : std::exchange(unannounced_, {})) storage_.announce(std::move(text));
}

void SampleLog::flush(std::int64_t now_ns) {
    // Even with nothing to write, an empty append makes the storage check the free space.
    if (reached_max_size_) return storage_.append({});
    if (room_ == Room::none) {
        storage_.append({});
        return follow_room();
    }
    if (storage_.is_backed_up()) return note("the file system fell behind, so some samples are counted as [lost].");
    add_left_out(now_ns);
    add_hot_code();
    writer_.set_delivery_delay(storage_.delivery_delay_ns());
    write(writer_.flush(file_time(now_ns)));
    follow_room();
    if (bounds_.max_size != 0 && written_bytes_ + bounds_.max_size / 16 > room_before_last_flush(bounds_.max_size)) {
        reached_max_size_ = true;
        warn("a file has reached --max-size, so its later samples are counted as [lost]. Raise it, or lower -F.");
        write(writer_.flush(file_time(now_ns)));
    }
}

void SampleLog::finish(format::Ending ending) {
    add_left_out(ending.time_ns);
    add_hot_code();
    ending.time_ns = file_time(ending.time_ns);
    write(writer_.finish(ending));
}

}  // namespace mpisample::record

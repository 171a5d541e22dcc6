#include "record/recorder.hpp"

#include <fmt/format.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace mpisample::record {
namespace {

constexpr std::int64_t flush_interval_ns = 700 * base::ns_per_ms;
constexpr std::int64_t longest_ppoll_ns = 10 * base::ns_per_ms;

SampleLog::Bounds bounds_from(const Options& options) {
    const std::int64_t begin = base::monotonic_ns() + options.delay_ns;
    return {begin, options.duration_ns != 0 ? begin + options.duration_ns : INT64_MAX, options.delay_ns != 0,
            options.max_size, options.keep_binaries};
}

/// Converts a CLOCK_MONOTONIC time to CLOCK_REALTIME. Ranks on one host are compared to the microsecond, so the offset
/// is taken from the quickest of several tries.
std::int64_t unix_ns_at(std::int64_t monotonic_ns) {
    std::pair<std::int64_t, std::int64_t> best{INT64_MAX, 0};
    for (int tries = 0; tries < 5; ++tries) {
        const std::int64_t before = base::monotonic_ns(), unix_ns = base::clock_ns(CLOCK_REALTIME);
        const std::int64_t taken = base::monotonic_ns() - before;
        best = std::min(best, {taken, unix_ns - (before + taken / 2)});
    }
    return monotonic_ns + best.second;
}

SampleLog log_from_now(format::Header header, const Options& options, ModuleCatalog& catalog, Storage& storage) {
    const SampleLog::Bounds bounds = bounds_from(options);
    header.start_unix_ns = unix_ns_at(bounds.begin_ns);
    return {header, bounds, catalog, storage};
}

}  // namespace

Recorder::Recorder(const Parts& parts, std::unique_ptr<patching::PatchService> patches, const format::Header& header,
                   std::uint32_t local_ranks, pid_t child)
    : parts_(parts),
      log_(log_from_now(header, parts.options, catalog_, parts.storage)),
      tasks_(parts.plan.period_ns, catalog_, log_),
      rings_(parts.plan, local_ranks, tasks_, log_, walker_),
      modules_(parts.channel != nullptr ? std::make_unique<AgentModules>(*parts.channel, catalog_) : nullptr),
      calls_(modules_ ? std::make_unique<calls::Collector>(parts.tracing, parts.rules, *parts.channel, *modules_, log_,
                                                           child, parts.plan.mpi_variables)
                      : nullptr),
      agents_(modules_ ? std::make_unique<AgentSource>(parts.plan, *parts.channel, tasks_, log_, *modules_, rings_,
                                                       files_, *calls_)
                       : nullptr),
      patches_(std::move(patches)),
      watch_(parts.plan, tasks_, log_, rings_, files_, agents_.get(), walker_),
      containers_(parts.options, parts.plan, parts.channel, tasks_, catalog_, log_, parts.storage),
      workers_(tasks_, log_, parts.storage),
      pace_(base::monotonic_ns(), parts.plan.period_ns * parts.plan.least_stride, parts.options.tracing.any()),
      jitter_(static_cast<std::uint32_t>(child) + header.rank),
      wake_(eventfd(0, EFD_CLOEXEC)) {
    if (!wake_)
        throw base::Error(fmt::format("cannot make an eventfd: {}. Raise `ulimit -n`.", base::errno_text(errno)));
    const SchedulerTimes times = ThreadProbe(child, child).times().value_or(SchedulerTimes());
    root_ = tasks_.add(child, child, base::monotonic_ns() - times.cpu_ns, file_name(parts.options.command.front()),
                       times.waiting_ns);
    if (!agents_) rings_.attach(root_, true);
}

void Recorder::program_ended(const launch::Outcome& outcome) {
    const std::lock_guard lock(mutex_);
    outcome_ = outcome;
    eventfd_write(wake_.get(), 1);
    if (parts_.channel != nullptr) parts_.channel->wake();
}

std::optional<launch::Outcome> Recorder::outcome() {
    const std::lock_guard lock(mutex_);
    return outcome_;
}

void Recorder::run() {
    // With timer slack, our wake-ups would coalesce with the program's, and too often find it just awake.
    prctl(PR_SET_TIMERSLACK, 1);
    if (patches_) patches_->start();
    for (const std::string& warning : parts_.plan.warnings) log_.warn(warning);
    const std::int64_t start = base::monotonic_ns();
    log_.flush(start);
    next_round_ns_ = next_census_ns_ = start + Pace::hurried_round_ns;
    next_flush_ns_ = start + flush_interval_ns / 2;
    for (;;) {
        wait();
        const auto ended = outcome();
        const std::int64_t now = base::monotonic_ns();
        if (ended || now >= log_.bounds().end_ns || parts_.storage.has_failed()) return finish(ended);
        collect();
        do_what_is_due(now);
    }
}

void Recorder::collect() {
    // The agent first: it takes over threads from their rings.
    if (agents_) hurry_ |= agents_->drain();
    rings_.drain();
    perf::close_due_events();
}

void Recorder::do_what_is_due(std::int64_t now_ns) {
    if (now_ns < next_round_ns_) return;
    const auto around = [this](std::int64_t ns) {
        return std::uniform_int_distribution(ns * 3 / 4, ns * 5 / 4)(jitter_);
    };
    for (const auto& [tid, task] : tasks_.all()) {
        if (task->has_ended && task != root_ && !task->has_ring && task->slot == nullptr) tasks_.close(*task);
    }
    containers_.check_commands();
    containers_.leave_images(false);
    workers_.poll(now_ns);
    if (now_ns >= next_census_ns_ || containers_.awaits_orphans(now_ns)) {
        containers_.check_for_lost_agent();
        for (const TaskPointer& task : tasks_.scan_for_new_tasks(now_ns)) {
            if (!agents_) rings_.attach(task);
        }
        next_census_ns_ = now_ns + pace_.census_interval_ns(now_ns);
    }
    const std::uint32_t stride = parts_.plan.stride_after(run_ns(now_ns));
    if (agents_) agents_->keep_rate(stride, now_ns);
    rings_.keep_rate(stride, now_ns);
    // A traced run must keep its pace, since the rate of traced calls does not fall with the sampling rate.
    if (parts_.plan.slows_down && !parts_.options.tracing.any()) pace_.slow_down(now_ns - log_.bounds().begin_ns);
    const std::int64_t own_cpu_ns = base::clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (watch_.poll_round(pace_.attentive_interval_ns(), stride)) pace_.note_sleep(now_ns);
    pace_.note_looks(base::clock_ns(CLOCK_THREAD_CPUTIME_ID) - own_cpu_ns);
    if (patches_) patches_->pass_on_news(log_, *modules_, root_->tid);
    if (agents_) hurry_ |= agents_->drain_calls();
    meter_.poll(now_ns, now_ns >= next_flush_ns_);
    if (now_ns >= next_flush_ns_) {
        if (agents_) agents_->flush_calls(false);
        log_.flush(now_ns);
        next_flush_ns_ = now_ns + around(flush_interval_ns);
    }
    if (hurry_) pace_.note_filling(now_ns);
    const std::int64_t interval =
        std::exchange(hurry_, false) ? Pace::hurried_round_ns : pace_.round_interval_ns(now_ns, tasks_.all().size());
    next_round_ns_ = std::min(base::monotonic_ns() + around(interval), log_.bounds().end_ns);
    // A flush happens in a round. So move a round that would come shortly before the flush to the time of the flush.
    if (next_round_ns_ + interval / 2 > next_flush_ns_) next_round_ns_ = std::min(next_flush_ns_, log_.bounds().end_ns);
}

/// The age of the recording by which `-F auto` lowers the rate: min(wall-clock time, the rank's CPU time). A rank that
/// sleeps or waits for a CPU gives no samples meanwhile, so it keeps its rate. A rank with many threads keeps each rate
/// for as long as one with a single thread does.
std::int64_t Recorder::run_ns(std::int64_t now_ns) {
    const std::int64_t recorded_ns = now_ns - log_.bounds().begin_ns, cpu_ns = tasks_.cpu_ns();
    if (recorded_ns < 0) cpu_before_ns_ = cpu_ns;
    return run_ns_ = std::max(run_ns_, std::min(recorded_ns, cpu_ns - cpu_before_ns_));
}

void Recorder::wait() {
    std::int64_t left_ns = std::max<std::int64_t>(0, next_round_ns_ - base::monotonic_ns());
    if (agents_ && rings_.is_empty()) return parts_.channel->await_request(left_ns);
    // No system call waits for both a futex and descriptors, so agents' requests are noticed only after a timeout.
    if (agents_) left_ns = std::min(left_ns, longest_ppoll_ns);
    descriptors_.assign(1, {wake_.get(), POLLIN, 0});
    rings_.add_descriptors(descriptors_);
    const timespec timeout = base::to_timespec(left_ns);
    ppoll(descriptors_.data(), descriptors_.size(), &timeout, nullptr);
    rings_.note_hangups(std::span(descriptors_).subspan(1));
}

void Recorder::finish(const std::optional<launch::Outcome>& outcome) {
    const std::int64_t end_ns = std::min(outcome ? outcome->time_ns : base::monotonic_ns(), log_.bounds().end_ns);
    if (parts_.channel != nullptr) parts_.channel->shared().closed = true;
    collect();
    if (agents_) agents_->close_events();
    containers_.check_for_lost_agent();
    finish_tracing();
    meter_.finish(end_ns, outcome ? outcome->peak_resident_bytes : 0);
    const format::ThreadId root_thread = log_.thread_of(*root_);
    for (const auto& [tid, task] : tasks_.all()) {
        const bool needs_poll = !task->is_closed && (!task->has_ended || task == root_);
        task->has_ended |= task == root_ && outcome.has_value();
        if (needs_poll) watch_.poll_last(task, end_ns);
        task->has_ended = true;
    }
    rings_.drain();
    for (const auto& [tid, task] : tasks_.all()) {
        rings_.detach(*task, end_ns);
        tasks_.close(*task);
    }
    if (outcome && parts_.plan.period_ns != 0 && !log_.bounds().is_delayed) {
        root_->thread = root_thread;
        account_for_the_rest(*outcome);
    }
    log_.finish({end_ns, outcome ? outcome->exit_code : -1, outcome ? outcome->signal : 0});
    containers_.leave_images(true);
}

void Recorder::finish_tracing() {
    if (agents_) agents_->flush_calls(true);
    // If a container has lost the agent, the warnings below would name the wrong cause.
    const bool is_explained = containers_.has_found_loss();
    if (calls_ && !is_explained) calls_->warn_if_mpi_was_bypassed(catalog_);
    if (!patches_) return;
    patches_->stop();
    patches_->pass_on_news(log_, *modules_, root_->tid);
    if (is_explained) return;
    for (const std::string& warning : parts_.rules.unused_rule_warnings()) log_.warn(warning);
}

/// Makes the samples add up to the child's rusage. That also includes threads and processes that came and went unseen,
/// and the last moments of all the others.
void Recorder::account_for_the_rest(const launch::Outcome& outcome) {
    const std::int64_t period_ns = parts_.plan.period_ns;
    const std::int64_t periods = (outcome.user_ns + outcome.system_ns - tasks_.charged_ns()) / period_ns;
    if (periods <= 0) return;
    const std::int64_t lost =
        std::clamp<std::int64_t>((outcome.user_ns - tasks_.charged_to_user_code_ns()) / period_ns, 0, periods);
    log_.add(*root_, outcome.time_ns, format::SampleKind::lost, static_cast<std::uint64_t>(lost));
    log_.add(*root_, outcome.time_ns, format::SampleKind::system, static_cast<std::uint64_t>(periods - lost));
}

}  // namespace mpisample::record

#include "record/metrics/rank_meter.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <filesystem>
#include <fstream>

#include "arch/cpu.hpp"
#include "base/clock.hpp"
#include "format/metric_names.hpp"

namespace mpisample::record {
namespace {

namespace names = format::names;
using format::MetricKind;

constexpr std::int64_t shortest_meter_interval_ns = 20 * base::ns_per_ms;

/// Smaller changes are not written, so that a steady run adds next to nothing to its file.
constexpr std::uint64_t least_bytes_step = 256 << 10, resident_step_part = 64, peak_step_part = 256;

constexpr std::size_t most_cpus = 8192, mask_word_bits = sizeof(unsigned long) * CHAR_BIT;
constexpr std::size_t most_cpu_lists = 1024;

std::string cpu_list(const std::vector<unsigned long>& mask) {
    const auto has = [&](std::size_t cpu) {
        return cpu / mask_word_bits < mask.size() && (mask[cpu / mask_word_bits] >> cpu % mask_word_bits & 1) != 0;
    };
    std::string list;
    for (std::size_t cpu = 0; cpu < mask.size() * mask_word_bits; ++cpu) {
        if (!has(cpu)) continue;
        if (cpu == 0 || !has(cpu - 1)) {
            list += fmt::format("{}{}", list.empty() ? "" : ",", cpu);
        } else if (!has(cpu + 1)) {
            list += fmt::format("-{}", cpu);
        }
    }
    return list;
}

/// An InfiniBand or Omni-Path device whose link is up, or Slingshot's. RDMA over Ethernet does not count, since many
/// plain network cards offer it.
std::string fast_network() {
    namespace fs = std::filesystem;
    const auto holds = [](const fs::path& file, std::string_view text) {
        std::string line;
        std::getline(std::ifstream(file), line);
        return line.find(text) != std::string::npos;
    };
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator("/sys/class/infiniband", ignored)) {
        const fs::path& device = entry.path();
        if (holds(device / "ports/1/state", "ACTIVE") && holds(device / "ports/1/link_layer", "InfiniBand"))
            return device.filename();
    }
    return fs::exists("/sys/class/cxi/cxi0", ignored) ? "cxi0" : "";
}

}  // namespace

RankMeter::RankMeter(TaskTable& tasks, SampleLog& log, FileCalls& files)
    : tasks_(tasks),
      log_(log),
      files_(files),
      read_{{{MetricKind::total, std::string(names::read), "bytes"}}},
      written_{{{MetricKind::total, std::string(names::written), "bytes"}}},
      regions_{{MetricKind::total, std::string(names::openmp_regions), "regions"}} {}

RankMeter::Series& RankMeter::level(std::string_view name, std::string_view unit) {
    const format::Metric metric{MetricKind::level, std::string(name), std::string(unit)};
    return levels_.try_emplace(metric.name, Series{metric}).first->second;
}

void RankMeter::write(Series& series, std::int64_t time_ns, std::uint64_t value) {
    if (!log_.keeps_metrics_at(time_ns)) return;
    if (!series.id) series.id = log_.add_metric(series.metric);
    log_.add_metric_value(time_ns, *series.id, series.last = value);
}

void RankMeter::poll(std::int64_t now_ns, bool before_flush) {
    if (now_ns < next_poll_ns_ && !before_flush) return;
    next_poll_ns_ = now_ns + std::max(shortest_meter_interval_ns, (now_ns - log_.bounds().begin_ns) / 10);
    read_processes(now_ns, false);
    if (log_.keeps_metrics_at(now_ns)) read_placement(now_ns);
}

void RankMeter::finish(std::int64_t end_ns, std::uint64_t peak_bytes) {
    read_processes(end_ns, true);
    raise_peak(end_ns, peak_bytes);
}

/// `marked_bytes` is the kernel's high-water mark, which also catches a peak between two readings. With --delay it is
/// ignored, since that peak could be from before the recording.
void RankMeter::raise_peak(std::int64_t now_ns, std::uint64_t marked_bytes) {
    Series& peak = level(names::peak_resident, "bytes");
    const std::uint64_t bytes = std::max(peak_bytes_, log_.bounds().is_delayed ? 0 : marked_bytes);
    if (bytes >= peak.last + std::max(least_bytes_step, peak.last / peak_step_part)) write(peak, now_ns, bytes);
}

void RankMeter::read_processes(std::int64_t now_ns, bool is_last) {
    const auto [resident, peak, has_traffic, read, written] = processes_.read(tasks_);
    if (has_traffic) {
        follow(read_, read, files_.take_tally(FileCalls::Action::reads), now_ns, is_last);
        follow(written_, written, files_.take_tally(FileCalls::Action::writes), now_ns, is_last);
    }
    if (const std::uint64_t regions = tasks_.openmp_regions(); regions > regions_.last + (is_last ? 0 : regions / 16))
        write(regions_, now_ns, regions);
    if (files_.has_lost_descriptor()) {
        log_.note(
            "the C library hid the descriptor of some reads or writes. If they were on files, their system time is "
            "missing from I/O.");
    }
    if (resident == 0 || now_ns < log_.bounds().begin_ns) return;
    peak_bytes_ = std::max(peak_bytes_, resident);
    raise_peak(now_ns, peak);
    Series& series = level(names::resident, "bytes");
    const std::uint64_t change = std::max(resident, series.last) - std::min(resident, series.last);
    if (change >= std::max(least_bytes_step, series.last / resident_step_part)) write(series, now_ns, resident);
}

void RankMeter::follow(Traffic& traffic, std::uint64_t counted, FileCalls::Tally tally, std::int64_t now_ns,
                       bool is_last) {
    const std::uint32_t samples = tally.on_files + tally.elsewhere;
    if (samples != 0) traffic.file_share = static_cast<double>(tally.on_files) / samples;
    const std::uint64_t increase = counted - std::min(counted, traffic.counted);
    traffic.counted += increase;
    const auto before = static_cast<std::uint64_t>(traffic.on_files);
    if (now_ns >= log_.bounds().begin_ns) traffic.on_files += traffic.file_share * static_cast<double>(increase);
    const auto total = static_cast<std::uint64_t>(traffic.on_files);
    // A reader spreads each increase evenly over the time since the previous value. So where traffic starts or stops,
    // the previous reading is written too, to pin down the time.
    const bool moves = total != before;
    if (traffic.unwritten_ns && (traffic.has_moved != moves || total >= before + least_bytes_step))
        write(traffic.series, *traffic.unwritten_ns, before);
    const bool is_due = is_last || total >= traffic.series.last + least_bytes_step;
    if (is_due) write(traffic.series, now_ns, total);
    traffic.has_moved = moves;
    traffic.unwritten_ns = is_due ? std::nullopt : std::optional(now_ns);
}

void RankMeter::read_placement(std::int64_t now_ns) {
    if (Series& cpus = level(names::node_cpus, "CPUs"); !cpus.id) {
        write(cpus, now_ns, static_cast<std::uint64_t>(std::max(1L, sysconf(_SC_NPROCESSORS_ONLN))));
        write(level(names::vector_bits, "bits"), now_ns, arch::widest_vector_bits());
        if (const std::string device = fast_network(); !device.empty())
            write(level(std::string(names::fast_network) + device, ""), now_ns, 1);
    }
    std::map<format::ThreadId, Placement> living;
    for (const auto& [tid, task] : tasks_.all()) {
        if (!task->thread || task->has_ended) continue;
        Placement& placement = living[*task->thread] = std::move(placements_[*task->thread]);
        if (std::exchange(placement.cpu_ns, task->cpu_ns) == task->cpu_ns) continue;
        std::vector<unsigned long> mask(most_cpus / mask_word_bits);
        if (sched_getaffinity(tid, most_cpus / CHAR_BIT, reinterpret_cast<cpu_set_t*>(mask.data())) != 0) continue;
        while (!mask.empty() && mask.back() == 0) mask.pop_back();
        if (mask == placement.mask || levels_.size() > most_cpu_lists) continue;
        placement.mask = mask;
        write(level(std::string(names::thread_on_cpus) + cpu_list(mask), "thread"), now_ns, *task->thread);
    }
    placements_ = std::move(living);
}

}  // namespace mpisample::record

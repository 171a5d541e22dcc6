#include "record/worker_watch.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include "base/text.hpp"
#include "format/metric_names.hpp"

namespace mpisample::record {
namespace {

std::optional<runtimes::Worker> worker_of_process(std::string_view pid) {
    const std::string entries = base::read_file(fmt::format("/proc/{}/environ", pid)).value_or("");
    if (entries.find("LOCAL_RANK=") == std::string::npos) return std::nullopt;
    runtimes::Environment environment;
    for (const std::string_view entry : base::split(entries, '\0')) environment.add(entry);
    return runtimes::worker_of(environment);
}

}  // namespace

WorkerWatch::WorkerWatch(TaskTable& tasks, SampleLog& log, Storage& storage)
    : tasks_(tasks), log_(log), storage_(storage), own_(worker_of_process("self")) {}

void WorkerWatch::poll(std::int64_t now_ns) {
    constexpr std::size_t most_workers = 1024;
    if (!log_.keeps_metrics_at(now_ns)) return;
    for (const auto& [pid, task] : tasks_.all()) {
        if (!task->is_main() || task->has_ended || std::exchange(task->process->has_shown_environment, true)) continue;
        const auto worker = worker_of_process(std::to_string(pid));
        if (!worker || worker == own_ || metrics_.size() == most_workers) continue;
        if (metrics_.empty()) {
            storage_.copy_in_background([](const std::string& run_folder) {
                const std::string path = fmt::format("{}/{}", run_folder, format::names::workers_marker);
                const base::Descriptor made(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
            });
        }
        const std::string name = fmt::format("{}{}/{}", format::names::worker, worker->rank, worker->size);
        const auto [metric, is_new] = metrics_.try_emplace(name);
        if (is_new) metric->second = log_.add_metric({format::MetricKind::level, name, "process"});
        log_.add_metric_value(now_ns, metric->second, static_cast<std::uint64_t>(pid));
    }
}

}  // namespace mpisample::record

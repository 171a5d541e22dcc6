#include "model/principals.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <span>

#include "base/text.hpp"
#include "runtimes/libraries.hpp"

namespace mpisample::model {
namespace {

/// The fewest samples inside MPI that make a process an MPI program. When the MPI library forks, the child has a few
/// such samples before it calls exec.
constexpr std::uint64_t least_use_of_mpi = 5;

/// One program in one process. A process can run several, as when a shell execs its last command.
struct ProgramRun {
    std::vector<format::ThreadId> threads;
    std::uint32_t pid = 0;
    std::uint64_t in_mpi = 0, on_cpu = 0;
    Life life;
};

/// Judged by the libraries' names, since nothing has been symbolized yet.
std::vector<std::uint8_t> stacks_through_libmpi(const format::Contents& contents) {
    std::vector<std::uint8_t> is_mpi;
    for (const format::Module& module : contents.modules) {
        is_mpi.push_back(module.kind == format::ModuleKind::file &&
                         runtimes::is_mpi_interface(base::base_name(module.path)));
    }
    std::vector<std::uint8_t> inside;
    for (const format::StackNode& node : contents.stacks) {
        inside.push_back(!node.is_root() && (inside[node.caller] != 0 || is_mpi[node.module] != 0));
    }
    return inside;
}

Life life_of_threads(const format::Contents& contents, std::span<const format::ThreadId> threads) {
    Life life{contents.last_time_ns, 0};
    for (const format::ThreadId id : threads) {
        life.begin_ns = std::min(life.begin_ns, contents.threads[id].start_ns);
        life.end_ns = std::max(life.end_ns, contents.thread_ends_ns[id].value_or(contents.last_time_ns));
    }
    return {life.begin_ns, std::max(life.begin_ns, life.end_ns)};
}

/// Sorted by samples inside MPI and then by CPU time, so the likeliest principal comes first.
std::vector<ProgramRun> list_program_runs(format::Reader& reader) {
    const format::Contents& contents = reader.contents();
    std::vector<ProgramRun> runs;
    std::vector<std::size_t> run_of_thread;
    std::map<std::pair<std::uint32_t, std::string_view>, std::size_t> numbers;
    for (format::ThreadId id = 0; id < contents.threads.size(); ++id) {
        const format::Thread& thread = contents.threads[id];
        const auto [number, is_new] = numbers.try_emplace({thread.pid, thread.program}, runs.size());
        if (is_new) runs.emplace_back().pid = thread.pid;
        runs[run_of_thread.emplace_back(number->second)].threads.push_back(id);
    }
    const std::vector<std::uint8_t> in_mpi = stacks_through_libmpi(contents);
    reader.read_counts([&](std::span<const format::Count> counts) {
        for (const format::Count& count : counts) {
            if (count.metric != format::sampled_event) continue;
            ProgramRun& run = runs[run_of_thread[count.thread]];
            if (in_mpi[count.stack] != 0) run.in_mpi += count.weight;
            if (!is_off_cpu(count.kind)) run.on_cpu += count.weight;
        }
    });
    for (ProgramRun& run : runs) run.life = life_of_threads(contents, run.threads);
    std::ranges::stable_sort(runs, std::greater{}, [](const auto& run) { return std::pair(run.in_mpi, run.on_cpu); });
    return runs;
}

/// The end of a process is noticed a little late, so some overlap means nothing.
bool run_at_once(const Life& a, const Life& b) {
    const std::int64_t overlap_ns = std::min(a.end_ns, b.end_ns) - std::max(a.begin_ns, b.begin_ns);
    return overlap_ns > std::min(a.end_ns - a.begin_ns, b.end_ns - b.begin_ns) / 2;
}

void add_principal(const format::Contents& contents, std::span<const format::ThreadId> threads, Principals& found) {
    for (const format::ThreadId id : threads) found.threads[id] = true;
    found.lives.push_back(life_of_threads(contents, threads));
}

void add_whole_process(const format::Contents& contents, Principals& found) {
    std::vector<format::ThreadId> threads;
    for (format::ThreadId id = 0; id < contents.threads.size(); ++id) {
        if (contents.threads[id].pid == found.pid) threads.push_back(id);
    }
    add_principal(contents, threads, found);
}

}  // namespace

Principals find_principals(format::Reader& reader, const WorkerShare* worker) {
    const format::Contents& contents = reader.contents();
    Principals found;
    found.pid = contents.threads.empty() ? contents.header.pid : contents.threads.front().pid;
    found.threads.resize(contents.threads.size());
    std::vector<ProgramRun> runs;
    if (std::ranges::any_of(contents.threads, [&](const format::Thread& thread) { return thread.pid != found.pid; })) {
        runs = list_program_runs(reader);
        std::erase_if(runs,
                      [&](const ProgramRun& run) { return worker != nullptr && !worker->pids.contains(run.pid); });
        // In a worker, take the first process. Its data loaders may use more CPU time, but they are its children.
        found.pid = worker == nullptr
                        ? runs.front().pid
                        : std::ranges::min(runs, {}, [](const ProgramRun& run) { return run.life.begin_ns; }).pid;
    }
    std::erase_if(runs, [](const ProgramRun& run) { return run.in_mpi < least_use_of_mpi; });
    if (runs.size() < 2) {
        add_whole_process(contents, found);
        return found;
    }
    for (const ProgramRun& run : runs) {
        // A rank's states have to add up to its elapsed time, so principals must not overlap.
        if (std::ranges::none_of(found.lives, [&](const Life& life) { return run_at_once(life, run.life); })) {
            add_principal(contents, run.threads, found);
        } else if (found.warning.empty()) {
            found.warning = fmt::format(
                "{} used MPI while another process of the rank did, and is left out of the rank's states and of "
                "blame; start each under an mpisample of its own",
                contents.threads[run.threads.front()].program);
        }
    }
    return found;
}

}  // namespace mpisample::model

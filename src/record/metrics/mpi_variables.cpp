#include "record/metrics/mpi_variables.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "base/clock.hpp"
#include "format/metric_names.hpp"
#include "record/launch/child.hpp"

namespace mpisample::record {
namespace {

using channel::shared::Variable;

void print_variables_of(void* library) {
    using GetInfo = int(int, char*, int*, int*, int*, void*, void*, char*, int*, int*, int*, int*, int*);
    auto* const start = reinterpret_cast<int (*)(int, int*)>(dlsym(library, "MPI_T_init_thread"));
    auto* const get_num = reinterpret_cast<int (*)(int*)>(dlsym(library, "MPI_T_pvar_get_num"));
    auto* const get_info = reinterpret_cast<GetInfo*>(dlsym(library, "MPI_T_pvar_get_info"));
    Dl_info place{};
    int ignored = 0, count = 0;
    if (start == nullptr || get_num == nullptr || get_info == nullptr ||
        dladdr(reinterpret_cast<void*>(start), &place) == 0)
        return;
    if (start(0, &ignored) == 0) get_num(&count);
    fmt::print("\nVariables of {}, for --count{}\n", place.dli_fname, count == 0 ? ": it has none" : "");
    for (int index = 0; index < count; ++index) {
        std::array<char, 256> name{}, text{};
        int name_size = name.size(), text_size = text.size();
        void *type = nullptr, *enumeration = nullptr;
        if (get_info(index, name.data(), &name_size, &ignored, &ignored, static_cast<void*>(&type),
                     static_cast<void*>(&enumeration), text.data(), &text_size, &ignored, &ignored, &ignored,
                     &ignored) == 0)
            fmt::print("{}{:<40} {}\n", format::names::mpi_variable, name.data(), text.data());
    }
}

}  // namespace

VariableWatch::VariableWatch(std::span<Variable> shared, std::span<const std::string> names, SampleLog& log)
    : shared_(shared), log_(log) {
    for (const std::string& name : names.first(std::min(names.size(), shared.size()))) {
        name.copy(shared[followed_.size()].name, sizeof Variable::name - 1);
        followed_.push_back({std::string(format::names::mpi_variable) + name});
    }
}

void VariableWatch::warn(Followed& variable, Variable::State state) {
    if (std::exchange(variable.has_warned, true)) return;
    log_.warn(fmt::format(
        "'{}' is not counted: {}", variable.name,
        state == Variable::State::untried          ? "no start of a shared MPI library was seen."
        : state == Variable::State::bound_to_other ? "it belongs to an object other than a communicator."
        : state == Variable::State::missing
            ? "this MPI has no such variable in this run. `mpisample --list-events` shows those that it may have."
            : "MPI does not let it be read."));
}

void VariableWatch::poll(std::int64_t now_ns, bool is_last) {
    if (now_ns < next_poll_ns_ && !is_last) return;
    next_poll_ns_ = now_ns + std::max(20 * base::ns_per_ms, (now_ns - log_.bounds().begin_ns) / 100);
    for (std::size_t place = 0; place < followed_.size(); ++place) {
        Followed& variable = followed_[place];
        const Variable::State state = shared_[place].state.get();
        if (state != Variable::State::open) {
            if (is_last || state != Variable::State::untried) warn(variable, state);
            continue;
        }
        const std::uint64_t value = std::max(shared_[place].largest.exchange(0), shared_[place].latest.get());
        if (value == variable.written || !log_.keeps_metrics_at(now_ns)) continue;
        if (!variable.id) {
            variable.id = log_.add_metric(
                {format::MetricKind::level, variable.name, shared_[place].is_in_millionths ? "millionths" : ""});
        }
        log_.add_metric_value(now_ns, *variable.id, value);
        variable.written = value;
    }
}

void print_mpi_variables() {
    namespace fs = std::filesystem;
    const std::vector<std::string> launchers = launch::find_programs("mpirun");
    const fs::path beside = launchers.empty() ? fs::path() : fs::path(launchers.front()).parent_path() / "../lib";
    for (const char* name : {"libmpi.so.40", "libmpi.so.12", "libmpich.so.12"}) {
        std::error_code ignored;
        const fs::path path = !beside.empty() && fs::exists(beside / name, ignored) ? beside / name : name;
        std::fflush(stdout);
        // An MPI may crash without its launcher, and two of them cannot share a process.
        const pid_t child = fork();
        if (child == 0) {
            if (void* const library = dlopen(path.c_str(), RTLD_LAZY | RTLD_GLOBAL)) print_variables_of(library);
            std::fflush(stdout);
            _exit(0);
        }
        if (child > 0) waitpid(child, nullptr, 0);
    }
}

}  // namespace mpisample::record

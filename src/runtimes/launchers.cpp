#include "runtimes/launchers.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/byte_reader.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace mpisample::runtimes {
namespace {

using Names = std::vector<std::string_view>;

struct Launcher {
    std::string_view name;
    Names rank, size, local_size;  ///< Names of variables. In each list, the first that is set counts.
    Names token;                   ///< Variables whose values together identify one launch.
    Names daemons;                 ///< The programs that start its ranks.
};

// In order of precedence. Slurm comes after the launchers that use srun to start their own daemons, and PMI and
// PMIx come last because the others set their variables too.
const std::vector<Launcher>& launchers() {
    static const std::vector<Launcher> table{
        {"openmpi",
         {"OMPI_COMM_WORLD_RANK"},
         {"OMPI_COMM_WORLD_SIZE"},
         {"OMPI_COMM_WORLD_LOCAL_SIZE"},
         {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"},
         {"orted", "orterun", "prted", "prte", "prterun", "mpirun", "mpiexec", "mpirun.openmpi", "mpiexec.openmpi"}},
        {"mvapich",
         {"MV2_COMM_WORLD_RANK", "MVP_COMM_WORLD_RANK"},
         {"MV2_COMM_WORLD_SIZE", "MVP_COMM_WORLD_SIZE"},
         {"MV2_COMM_WORLD_LOCAL_SIZE", "MVP_COMM_WORLD_LOCAL_SIZE"},
         {"MPIRUN_ID"},
         {"mpispawn"}},
        // A Flux job's id is unique only within its Flux instance, and each batch job has its own instance.
        {"flux", {"FLUX_TASK_RANK"}, {"FLUX_JOB_SIZE"}, {}, {"FLUX_JOB_ID_PATH", "FLUX_JOB_ID"}, {"flux-shell"}},
        {"pals", {"PALS_RANKID"}, {"PMI_SIZE"}, {"PALS_LOCAL_SIZE"}, {"PALS_APID"}, {"palsd"}},
        {"alps", {"ALPS_APP_PE"}, {}, {}, {"ALPS_APP_ID"}, {"apshepherd"}},
        {"jsrun",
         {"JSM_NAMESPACE_RANK"},
         {"JSM_NAMESPACE_SIZE"},
         {"JSM_NAMESPACE_LOCAL_SIZE"},
         {"PMIX_NAMESPACE"},
         {"jsmd"}},
        {"hydra", {"PMI_RANK", "PMI_ID"}, {"PMI_SIZE"}, {"MPI_LOCALNRANKS"}, {"I_MPI_HYDRA_UUID"}, {"hydra_pmi_proxy"}},
        {"slurm",
         {"SLURM_PROCID"},
         {"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"},
         {"SLURM_STEP_TASKS_PER_NODE"},
         // Not srun's port, of which each part of a heterogeneous step has its own.
         {"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"},
         {"slurmstepd"}},
        {"pmix", {"PMIX_RANK"}, {}, {}, {"PMIX_NAMESPACE"}, {}},
    };
    return table;
}

std::string first_set(const Environment& environment, const Names& names) {
    for (const std::string_view name : names) {
        if (std::string value = environment.get(name); !value.empty()) return value;
    }
    return {};
}

/// Slurm writes counts such as `4(x2),3`.
std::uint32_t leading_number(const std::string& text) {
    return base::parse_integer<std::uint32_t>(text.substr(0, text.find_first_not_of("0123456789"))).value_or(0);
}

bool has_set_variables(const Launcher& launcher, const Environment& environment) {
    // A batch script has no step, or since Slurm 26.05 a negative one.
    const bool in_batch_script = launcher.name == "slurm" && !environment.get("SLURM_JOB_ID").empty() &&
                                 !base::parse_integer<std::uint32_t>(environment.get("SLURM_STEP_ID")) &&
                                 environment.get("SLURM_PROCID") == "0";
    return !in_batch_script && base::parse_integer<std::uint32_t>(first_set(environment, launcher.rank));
}

bool is_daemon_of(const Launcher& launcher, const std::vector<std::string>& command) {
    if (command.empty()) return false;
    std::string_view name = command.front();
    name = name.substr(0, name.find(':'));  // As in "slurmstepd: [12.0]".
    name = base::base_name(name);
    return std::find(launcher.daemons.begin(), launcher.daemons.end(), name) != launcher.daemons.end();
}

// Nested launchers leak their variables both ways, so the nearest daemon among our ancestors decides. If no daemon is
// visible, as in a container, launchers that have started only a single task are assumed to be outer ones.
const Launcher* innermost_launcher(const Environment& environment) {
    std::vector<const Launcher*> candidates;
    for (const Launcher& launcher : launchers()) {
        if (has_set_variables(launcher, environment)) candidates.push_back(&launcher);
    }
    for (const auto& command : environment.ancestors) {
        for (const Launcher* launcher : candidates) {
            if (is_daemon_of(*launcher, command)) return launcher;
        }
    }
    for (const Launcher* launcher : candidates) {
        if (first_set(environment, launcher->size) != "1") return launcher;
    }
    return candidates.empty() ? nullptr : candidates.front();
}

/// MPICH's Hydra puts no id of the launch into the environment, but all proxies of a launch report to one address.
std::string hydra_control_address(const Launcher& hydra, const Environment& environment) {
    for (const auto& command : environment.ancestors) {
        if (!is_daemon_of(hydra, command)) continue;
        const auto option = std::find(command.begin(), command.end() - 1, "--control-port");
        return option + 1 == command.end() ? "" : option[1];
    }
    return environment.get("PMI_JOBID");
}

std::string launch_token(const Launcher& launcher, const Environment& environment) {
    std::string token;
    for (const std::string_view name : launcher.token) {
        if (const std::string value = environment.get(name); !value.empty()) token += value + "/";
    }
    if (launcher.name == "hydra") token += hydra_control_address(launcher, environment);
    return token;
}

/// PALS need not set PMI_SIZE, but it lists the ranks in a file on each node. 0 if that is not of a known layout.
std::uint32_t ranks_in_apinfo(const std::string& path) {
    const base::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    const base::Mapping mapping = base::Mapping::read_only(file.get());
    base::ByteReader header(mapping.bytes());
    constexpr std::uint32_t newest_version = 5;
    constexpr std::size_t rank_table_field = 64;
    const auto version = header.read<std::uint32_t>();
    header.seek(rank_table_field);
    const auto row_size = header.read<std::uint64_t>(), table_offset = header.read<std::uint64_t>();
    const auto rows = header.read<std::uint32_t>();
    header.seek(table_offset);
    const bool is_sound = header.ok() && version <= newest_version && row_size != 0;
    return is_sound && rows <= header.remaining() / row_size ? rows : 0;
}

std::uint32_t world_size(const Launcher& launcher, const Environment& environment) {
    const std::uint32_t listed = launcher.name == "pals" ? ranks_in_apinfo(environment.get("PALS_APINFO")) : 0;
    return listed != 0 ? listed : leading_number(first_set(environment, launcher.size));
}

pid_t parent_of(pid_t pid) {
    const std::string status = base::read_file(fmt::format("/proc/{}/status", pid)).value_or("");
    constexpr std::string_view label = "\nPPid:\t";
    const std::size_t at = status.find(label);
    return at == std::string::npos ? 0 : static_cast<pid_t>(leading_number(status.substr(at + label.size())));
}

}  // namespace

std::string Environment::get(std::string_view name) const {
    const auto found = variables.find(name);
    return found == variables.end() ? std::string() : found->second;
}

void Environment::add(std::string_view entry) {
    const std::size_t equals = entry.find('=');
    if (equals != std::string_view::npos) variables.emplace(entry.substr(0, equals), entry.substr(equals + 1));
}

std::optional<Worker> worker_of(const Environment& environment) {
    const auto rank = base::parse_integer<std::uint32_t>(environment.get("RANK"));
    const auto size = base::parse_integer<std::uint32_t>(environment.get("WORLD_SIZE"));
    if (!rank || !size || *rank >= *size || environment.get("LOCAL_RANK").empty()) return std::nullopt;
    return Worker{*rank, *size};
}

Environment current_environment() {
    Environment environment;
    for (char** entry = environ; *entry != nullptr; ++entry) environment.add(*entry);
    constexpr std::size_t most_ancestors = 12;
    for (pid_t pid = getppid(); pid > 0 && environment.ancestors.size() < most_ancestors; pid = parent_of(pid)) {
        const std::string command = base::read_file(fmt::format("/proc/{}/cmdline", pid)).value_or("");
        const auto words = base::split(command, '\0');
        environment.ancestors.emplace_back(words.begin(), words.end());
    }
    return environment;
}

std::string host_name(const Environment& environment) {
    utsname system{};
    uname(&system);
    // Trust SLURMD_NODENAME only under slurmstepd: a launcher that does not use srun can carry it to other nodes.
    const bool under_slurm =
        std::any_of(environment.ancestors.begin(), environment.ancestors.end(),
                    [](const auto& command) { return !command.empty() && command.front().starts_with("slurmstepd"); });
    const std::string node = under_slurm ? environment.get("SLURMD_NODENAME") : "";
    return node.empty() ? system.nodename : node;
}

Identity identify(const Environment& environment, const std::string& rank_variable) {
    Identity identity;
    identity.job_id = first_set(environment, {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID", "JOB_ID"});
    if (const Launcher* launcher = innermost_launcher(environment)) {
        identity.launcher = launcher->name;
        identity.rank = leading_number(first_set(environment, launcher->rank));
        identity.size = world_size(*launcher, environment);
        identity.local_size = leading_number(first_set(environment, launcher->local_size));
        identity.launch_token = launch_token(*launcher, environment);
    }
    // RANK and WORLD_SIZE are often left over in containers and scripts. So they count only if they give more ranks
    // than the launcher does, and under an MPI's launcher only together with torchrun's own TORCHELASTIC_RUN_ID.
    const bool is_mpis = !identity.launcher.empty() && identity.launcher != "slurm";
    if (const auto worker = worker_of(environment); worker && worker->size > std::max(identity.size, 1U) &&
                                                    (!is_mpis || !environment.get("TORCHELASTIC_RUN_ID").empty())) {
        identity = {"torchrun",      worker->rank,
                    worker->size,    leading_number(environment.get("LOCAL_WORLD_SIZE")),
                    identity.job_id, ""};
        for (const auto* name : {"TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT", "MASTER_ADDR", "MASTER_PORT"})
            identity.launch_token += environment.get(name) + "/";
    }
    if (!rank_variable.empty()) {
        const auto rank = base::parse_integer<std::uint32_t>(environment.get(rank_variable));
        if (!rank) {
            throw base::UsageError(fmt::format(
                "--rank-variable: {} is '{}', not a rank. Name the variable that your launcher sets to 0, 1, 2, ...",
                rank_variable, environment.get(rank_variable)));
        }
        // Any launcher that we have recognised is then an outer one, and its size does not apply.
        identity.launcher = "other";
        identity.rank = *rank;
        identity.size = identity.local_size = 0;
    }
    if (identity.rank >= identity.size) identity.size = 0;
    return identity;
}

}  // namespace mpisample::runtimes

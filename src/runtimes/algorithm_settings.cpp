#include "runtimes/algorithm_settings.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "runtimes/patterns.hpp"

namespace mpisample::runtimes {
namespace {

/// In a setting, `@` stands for the call's name without `MPI_`, and `^` for that in capitals.
struct AlgorithmSetting {
    std::string_view library, calls, setting, choices;
};

constexpr std::string_view any_collective =
    "barrier bcast *gather *gatherv scatter scatterv alltoall* *reduce reduce_scatter* scan exscan i*barrier ibcast "
    "iscatter* ialltoall* ireduce* iscan iexscan";
constexpr std::string_view open_mpi_choices = "`ompi_info --param coll all --level 9` lists the numbers";

// clang-format off
constexpr AlgorithmSetting algorithm_settings[] = {
    {"Open MPI", "barrier bcast gather scatter allgather allgatherv alltoall alltoallv allreduce reduce reduce_scatter "
                 "reduce_scatter_block scan exscan",
     "OMPI_MCA_coll_tuned_use_dynamic_rules=1 OMPI_MCA_coll_tuned_@_algorithm=NUMBER", open_mpi_choices},
    {"Open MPI", "iallgather iallreduce ibcast ireduce iscan iexscan",
     "OMPI_MCA_coll_libnbc_@_algorithm=NUMBER", open_mpi_choices},
    {"Intel(R) MPI", any_collective, "I_MPI_ADJUST_^=NUMBER", "`impi_info -v I_MPI_ADJUST_ALLTOALL` gives the range"},
    {"MPICH Version", any_collective, "MPIR_CVAR_DEVICE_COLLECTIVES=none MPIR_CVAR_^_INTRA_ALGORITHM=NAME",
     "MPICH's README.envvar lists the names"},
};
// clang-format on

}  // namespace

std::string algorithm_setting(std::string_view library, std::string_view call) {
    std::string name = base::to_lower(call.substr(call.find('_') + 1));
    if (name.ends_with("_c")) name.resize(name.size() - 2);
    std::string capitals = name;
    for (char& letter : capitals) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
    for (const AlgorithmSetting& known : algorithm_settings) {
        if (!library.starts_with(known.library) || !matches_any(known.calls, name)) continue;
        std::string text;
        for (const char letter : known.setting)
            text += letter == '@' ? name : letter == '^' ? capitals : std::string(1, letter);
        return text;
    }
    return "";
}

std::string_view algorithm_choices(std::string_view library) {
    const auto* const known =
        std::ranges::find_if(algorithm_settings, [&](const auto& one) { return library.starts_with(one.library); });
    return known != std::end(algorithm_settings) ? known->choices : "";
}

}  // namespace mpisample::runtimes

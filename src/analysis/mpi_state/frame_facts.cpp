#include "analysis/mpi_state/frame_facts.hpp"

#include <algorithm>
#include <cctype>

#include "analysis/mpi_state/gpu_rules.hpp"
#include "base/text.hpp"
#include "format/metric_names.hpp"
#include "runtimes/patterns.hpp"

namespace mpisample::analysis {
namespace {

using runtimes::matches_any;

template <typename Result, std::size_t size>
std::optional<Result> first_match(const rules::Rule<Result> (&table)[size], const std::string& text) {
    for (const auto& rule : table) {
        if (matches_any(rule.patterns, text)) return rule.result;
    }
    return std::nullopt;
}

bool strip_prefix(std::string_view& text, std::string_view prefix) {
    if (!text.starts_with(prefix)) return false;
    text.remove_prefix(prefix.size());
    return true;
}

bool strip_suffix(std::string_view& text, std::string_view suffix) {
    if (!text.ends_with(suffix)) return false;
    text.remove_suffix(suffix.size());
    return true;
}

std::string library_name(const Frame& frame) {
    return std::string(base::base_name(frame.module));
}

/// The name without what follows it in `name? (lib+0x10)`, `name.part.0` or `name@plt`, and without glibc's prefixes.
std::string function_name(const Frame& frame) {
    if (frame.name_kind == symbols::NameKind::address || frame.kernel) return {};
    std::string_view name = frame.name;
    name = name.substr(0, name.find_first_of("? (@."));
    for (const auto* prefix : {"__GI_", "__libc_", "__"}) strip_prefix(name, prefix);
    return std::string(name);
}

NamedCall named_call(std::string_view stem, bool binding) {
    std::string name(stem);
    const CallRole role = first_match(rules::calls, name).value_or(CallRole::ordinary);
    name[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(name[0])));
    return {"MPI_" + name, role, binding};
}

/// `allreduce` for MPI_Allreduce, PMPI_Allreduce, mpi_allreduce_, mpi_allreduce_f08ts_, ompi_allreduce_f and so on.
std::string_view binding_stem(std::string_view lower_name) {
    const bool is_binding = strip_prefix(lower_name, "mpi_") || strip_prefix(lower_name, "pmpi_") ||
                            strip_prefix(lower_name, "pmpir_") ||
                            (lower_name.ends_with("_f") && strip_prefix(lower_name, "ompi_"));
    if (!is_binding) return {};
    while (strip_suffix(lower_name, "_")) continue;
    for (const auto* suffix : {"_large", "_f08ts", "_f08", "_fts", "_f", "_c"}) strip_suffix(lower_name, suffix);
    return lower_name;
}

/// Whether a function outside MPI's libraries is a call of a statically linked MPI. Its name has to be that of a known
/// call, as programs have functions like `mpi_setup` too.
bool is_linked_in_call(std::string_view name, std::string_view stem) {
    if (!first_match(rules::calls, std::string(stem))) return false;
    const bool spelled_as_in_c = name.starts_with("MPI_") || name.starts_with("PMPI_");
    return spelled_as_in_c || (stem.find('_') == std::string_view::npos && name.ends_with('_'));
}

/// The call whose work a function such as `MPIR_Allreduce_impl` or `ompi_mpi_finalize` does.
std::optional<NamedCall> implied_call(std::string_view lower_name) {
    if (!std::ranges::any_of(rules::call_prefixes, [&](auto prefix) { return strip_prefix(lower_name, prefix); })) {
        return std::nullopt;
    }
    for (const auto* tail : {"_impl", "_intra", "_inter", "_allcomm", "_state"}) {
        lower_name = lower_name.substr(0, lower_name.find(tail));
    }
    if (!first_match(rules::calls, std::string(lower_name))) return std::nullopt;
    return named_call(lower_name, false);
}

std::optional<NamedCall> call_of(const std::string& name, runtimes::LibraryKind library) {
    const std::string lower_name = base::to_lower(name);
    const std::string_view stem = binding_stem(lower_name);
    if (stem.empty()) return implied_call(lower_name);
    if (library != runtimes::LibraryKind::mpi && !is_linked_in_call(name, stem)) return std::nullopt;
    return named_call(stem, true);
}

/// A statically linked GPU runtime lies in the program's own file, and can be recognised only by its function names.
void add_gpu_facts(const Frame& frame, std::string_view name, FrameFacts& facts) {
    const bool is_in_library = facts.library == runtimes::LibraryKind::gpu;
    if (frame.name_kind != symbols::NameKind::symbol) name = {};
    for (const auto* scope : {"hip::", "L0::", "rocr::HSA::", "rocr::AMD::"}) strip_prefix(name, scope);
    for (const auto* suffix : {"_ptsz", "_ptds", "_spt", "_v2", "_v3", "_v4"}) strip_suffix(name, suffix);
    if (!is_in_library && matches_any(rules::gpu_glue, name)) {
        facts.gpu_role = GpuRole::other;
        return;
    }
    // The APIs are in C, so a name with parameters is a C++ function of the program's.
    if (!is_in_library && frame.name.find('(') != std::string::npos) return;
    facts.gpu_role = first_match(rules::gpu_calls, std::string(name));
    if (is_in_library && !facts.gpu_role) facts.gpu_role = GpuRole::other;
    if (facts.gpu_role && !matches_any(rules::gpu_glue, name)) facts.gpu_call = name;
}

}  // namespace

bool is_file_label(const Frame& frame) {
    return frame.kind == FrameKind::state && frame.name == format::names::file_label;
}

FrameFacts facts_of(const Frame& frame) {
    if (is_file_label(frame)) return {runtimes::LibraryKind::system, std::nullopt, std::nullopt, true};
    if (frame.is_label()) return {};
    if (frame.is_marker()) return {runtimes::LibraryKind::system, std::nullopt, std::nullopt};
    const std::string name = function_name(frame);
    FrameFacts facts{frame.library(), first_match(rules::function_states, name), std::nullopt};
    if (!facts.state) facts.state = first_match(rules::library_states, library_name(frame));
    facts.on_file = std::ranges::any_of(rules::file_functions, [&](auto list) { return matches_any(list, name); });
    facts.on_stream = matches_any(rules::stream_functions, name);
    facts.converts_text = matches_any(rules::conversion_functions, name);
    facts.is_nameless_fortran = name.empty() && matches_any(rules::fortran_runtimes, library_name(frame));
    if (facts.library == runtimes::LibraryKind::own || facts.library == runtimes::LibraryKind::gpu)
        add_gpu_facts(frame, name, facts);
    facts.call = call_of(name, facts.library);
    if (facts.call) facts.call->guessed = frame.name_kind == symbols::NameKind::guess;
    return facts;
}

bool is_collective(std::string_view call) {
    return matches_any(rules::collectives, base::to_lower(call));
}

bool moves_data(std::string_view call) {
    return is_collective(call) || matches_any(rules::transfers, base::to_lower(call));
}

bool Algorithm::belongs_to(const std::string& call) const {
    const std::string lower_name = base::to_lower(call.substr(0, call.find('?')));
    return binding_stem(lower_name) == collective || binding_stem(lower_name).ends_with('_' + collective);
}

bool Algorithm::is_composed() const {
    return matches_any(rules::composed_algorithms, name);
}

Algorithm algorithm_of(const Frame& frame) {
    const std::string name = function_name(frame);
    if (!matches_any(rules::algorithm_functions, name)) return {};
    const auto named = [&](std::size_t end_of_collective, std::string_view algorithm) -> Algorithm {
        const std::size_t word = name.rfind('_', end_of_collective - 1) + 1;
        return {base::to_lower(name.substr(word, end_of_collective - word)),
                std::string(algorithm) + (frame.name_kind == symbols::NameKind::guess ? "?" : "")};
    };
    if (matches_any(rules::release_gather_functions, name))
        return named(name.size() - rules::release_gather.size() - 1, rules::release_gather);
    for (const std::string_view marker : rules::algorithm_markers) {
        const std::size_t position = name.find(marker);
        if (position == std::string::npos) continue;
        std::string_view algorithm = std::string_view(name).substr(position + marker.size());
        strip_suffix(algorithm, "_impl");
        if (algorithm.empty() || matches_any(rules::algorithm_choosers, std::string(algorithm))) return {};
        return named(position, algorithm);
    }
    return {};
}

std::string_view transport_of(const Frame& frame) {
    if (frame.kernel) return {};
    const bool trusted = frame.name_kind != symbols::NameKind::guess;
    const auto by_function = trusted ? first_match(rules::transports, function_name(frame)) : std::nullopt;
    return by_function ? *by_function : first_match(rules::transports, library_name(frame)).value_or("");
}

}  // namespace mpisample::analysis

#include "agent/mpi/variables.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "agent/tracing/connection.hpp"

namespace mpisample::agent::mpi {
namespace {

using channel::shared::Variable;

/// Handles of MPI_T are pointers in every ABI.
struct OpenVariable {
    void* handle = nullptr;
    void* values = nullptr;  ///< One for each peer, or just one.
    int count = 0;
    std::int64_t size = 0;
    bool is_double = false;

    std::uint64_t value(int index) const {
        if (is_double)
            return static_cast<std::uint64_t>(std::clamp(static_cast<double*>(values)[index] * 1e6, 0.0, 1e18));
        return size == 4 ? static_cast<std::uint32_t*>(values)[index] : static_cast<std::uint64_t*>(values)[index];
    }
};

constinit const Abi* variables_mpi = nullptr;
constinit void* variables_session = nullptr;
constinit std::array<OpenVariable, Variable::most> open_variables_by_place{};

Variable::State open_variable(const Abi& abi, Variable& wanted, OpenVariable& variable) {
    const VariableFunctions& tool = abi.variables;
    int total = 0;
    tool.get_num(&total);
    for (int index = 0; index < total; ++index) {
        char name[sizeof wanted.name] = {};
        int name_size = sizeof name, no_size = 0, ignored = 0, binding = 0, is_continuous = 0;
        Handle type = 0;
        void* enumeration = nullptr;
        if (tool.get_info(index, name, &name_size, &ignored, &ignored, &type, &enumeration, nullptr, &no_size, &binding,
                          &ignored, &is_continuous, &ignored) != 0 ||
            std::strncmp(name, wanted.name, sizeof name) != 0)
            continue;
        if (binding != abi.no_object_binding && binding != abi.no_object_binding + 1)
            return Variable::State::bound_to_other;
        Handle world = abi.comm_world;
        variable.is_double = wanted.is_in_millionths = type == abi.double_type;
        if (abi.query.type_size_x(type, &variable.size) != 0 || (variable.size != 4 && variable.size != 8) ||
            tool.handle_alloc(variables_session, index, &world, &variable.handle, &variable.count) != 0)
            return Variable::State::refused;
        variable.values = std::calloc(std::max(1, variable.count), sizeof(std::uint64_t));
        if (is_continuous == 0) tool.start(variables_session, variable.handle);
        return variable.values != nullptr ? Variable::State::open : Variable::State::refused;
    }
    return Variable::State::missing;
}

}  // namespace

[[gnu::noinline]] void open_variables(const Abi& abi) {
    channel::shared::Control* const control = agent::tracing::control();
    if (control == nullptr || control->variables[0].name[0] == '\0' || variables_mpi != nullptr) return;
    // Ask for the thread level that MPI already has, since MPI_T_init_thread could otherwise change it.
    int level = 0;
    abi.query.query_thread(&level);
    const bool has_started = abi.variables.init_thread != nullptr && abi.variables.init_thread(level, &level) == 0;
    reads_variables = has_started && abi.variables.session_create(&variables_session) == 0;
    if (has_started && !reads_variables) abi.variables.finalize();
    if (reads_variables) variables_mpi = &abi;
    for (std::size_t place = 0; place < Variable::most && control->variables[place].name[0] != '\0'; ++place) {
        Variable& wanted = control->variables[place];
        wanted.state.set(reads_variables ? open_variable(abi, wanted, open_variables_by_place[place])
                                         : Variable::State::missing);
    }
}

[[gnu::noinline]] void read_variables() {
    channel::shared::Control* const control = agent::tracing::control();
    for (std::size_t place = 0; control != nullptr && variables_mpi != nullptr && place < Variable::most; ++place) {
        const OpenVariable& variable = open_variables_by_place[place];
        if (variable.values == nullptr ||
            variables_mpi->variables.read(variables_session, variable.handle, variable.values) != 0)
            continue;
        std::uint64_t sum = 0;
        for (int index = 0; index < variable.count; ++index) sum += variable.value(index);
        control->variables[place].note(sum);
    }
}

[[gnu::noinline]] void close_variables() {
    if (!std::exchange(reads_variables, false)) return;
    read_variables();
    variables_mpi->variables.session_free(&variables_session);
    std::exchange(variables_mpi, nullptr)->variables.finalize();
    for (OpenVariable& variable : open_variables_by_place) std::free(std::exchange(variable, {}).values);
}

}  // namespace mpisample::agent::mpi

#include <CLI/CLI.hpp>

#include "analysis/mpi_state/views.hpp"

namespace mpisample::analysis {

void add_view_option(CLI::App& app, View& view) {
    static const std::vector<std::string> names{"expert", "user", "mpi"};
    const auto choose = [&view](const std::string& name) {
        view = static_cast<View>(std::ranges::find(names, name) - names.begin());
    };
    app.add_option_function<std::string>("--view", choose,
                                         "Every frame, or end or start each stack at the MPI call (default: " +
                                             names[static_cast<std::size_t>(view)] + ")")
        ->check(CLI::IsMember(names))
        ->option_text("expert|user|mpi");
}

}  // namespace mpisample::analysis

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "command.hpp"
#include "output/output_file.hpp"

namespace mpisample::report {
namespace {

constexpr int status_no_result = 1;
constexpr int status_usage = 2;

constexpr const char* examples = R"(Without a subcommand, it is summary. Each has its own --help.

Examples:
  mpisample-report
  mpisample-report summary --json --ranks 0-63 --from 10 run.data
  mpisample-report predict --faster solve=2
  mpisample-report callgraph --function MPI_Allreduce
  mpisample-report source smooth
  mpisample-report loops
  mpisample-report diff before.data after.data
  mpisample-report scaling n1.data n2.data n4.data
  mpisample-report html -o report.html
  mpisample-report export --format perfetto -o run.json)";

void add_commands(CLI::App& app) {
    add_summary_command(app);
    add_hang_command(app);
    add_predict_command(app);
    add_callgraph_command(app);
    add_source_command(app);
    add_loops_command(app);
    add_diff_command(app);
    add_scaling_command(app);
    add_html_command(app);
    add_calls_command(app);
    add_graph_command(app);
    add_messages_command(app);
    add_export_command(app);
}

/// Throws if a first argument that names no subcommand is close to one. A file of that name is still a PATH.
void refuse_mistyped_subcommand(const CLI::App& app, const std::string& word) {
    std::error_code ignored;
    if (word.starts_with('-') || word.find_first_of("./") != std::string::npos) return;
    if (std::filesystem::exists(word, ignored)) return;

    const auto distance = [typed = base::to_lower(word)](const CLI::App* command) {
        return base::edit_distance(typed, command->get_name());
    };
    const CLI::App* closest = std::ranges::min(app.get_subcommands({}), {}, distance);
    if (distance(closest) > 2) return;
    throw base::UsageError(
        fmt::format("'{}' is neither a subcommand nor a file. Did you mean '{}'?", word, closest->get_name()));
}

/// The arguments, last first as CLI11 takes them, with `summary` put in where no subcommand is named.
std::vector<std::string> arguments_for(const CLI::App& app, int argc, char** argv) {
    std::vector<std::string> arguments(argv + 1, argv + argc);
    const std::string first = arguments.empty() ? "" : arguments.front();
    const auto named = app.get_subcommands([&](const CLI::App* command) { return command->check_name(first); });
    if (named.empty() && first != "-h" && first != "--help" && first != "--version") {
        refuse_mistyped_subcommand(app, first);
        arguments.insert(arguments.begin(), "summary");
    }
    std::ranges::reverse(arguments);
    return arguments;
}

int run_command_line(int argc, char** argv) {
    CLI::App app("Says where the time of an MPI job went, from what mpisample recorded.", "mpisample-report");
    app.set_version_flag("--version", "mpisample-report " MPISAMPLE_VERSION);
    app.require_subcommand(1);
    add_commands(app);
    app.footer(examples);
    try {
        app.parse(arguments_for(app, argc, argv));
    } catch (const CLI::Success& request) {
        std::ostringstream answer;
        app.exit(request, answer);
        output::write_file("-", answer.str());
    } catch (const CLI::ParseError& error) {
        throw base::UsageError(std::string(error.what()) + "; see --help");
    }
    return 0;
}

}  // namespace
}  // namespace mpisample::report

int main(int argc, char** argv) {
    using namespace mpisample;
    try {
        return report::run_command_line(argc, argv);
    } catch (const base::UsageError& error) {
        base::tell(error.what());
        return report::status_usage;
    } catch (const std::exception& error) {
        base::tell(error.what());
        return report::status_no_result;
    }
}

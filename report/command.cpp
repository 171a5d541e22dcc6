#include "command.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "output/output_file.hpp"

namespace mpisample::report {

void CommonOptions::print(std::string_view text) const {
    output::write_file(output, text);
}

void CommonOptions::refuse_terminal() const {
    if (output.empty() && isatty(STDOUT_FILENO) != 0) throw base::UsageError("name a file for the result with -o");
}

void add_sample_options(CLI::App& command, CommonOptions& options) {
    command.add_option("-o,--output", options.output, "Where to write the result")->type_name("FILE");
    analysis::add_selection_options(command, options.selection);
}

void add_input_options(CLI::App& command, CommonOptions& options) {
    command.add_option("PATH", options.paths, "An output folder, one run or sample files (default: mpisample.data)");
    add_sample_options(command, options);
}

void add_table_options(CLI::App& command, CommonOptions& options) {
    command.add_flag("--json", options.json, "Write JSON instead of text");
    add_input_options(command, options);
}

void add_top_option(CLI::App& command, std::size_t& rows) {
    command
        .add_option("--top", rows, "The rows of each table (default: " + std::to_string(rows) + "); JSON has them all")
        ->check(CLI::Range(1, 1'000'000))
        ->option_text("N");
}

}  // namespace mpisample::report

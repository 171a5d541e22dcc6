#include "command.hpp"

#include "mpisample/output/output_file.hpp"

namespace mpisample::report {

void CommonOptions::print(std::string_view text) const {
    output::OutputFile file(output);
    file.write(text);
    file.commit();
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

}  // namespace mpisample::report

#include "command.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "output/output_file.hpp"

namespace mpisample::report {

model::Profile CommonOptions::load(const model::LoadOptions& needs) const {
    return model::load_profile(model::find_run(paths, selection), selection, needs);
}

model::Profile CommonOptions::load_samples(const model::LoadOptions& needs) const {
    model::Profile profile = load(needs);
    if (!profile.counts.empty()) return profile;
    throw base::Error("there are no samples; check --ranks, --from, --to and --region, or record a longer run");
}

model::Profile CommonOptions::load_samples_or_folded(const model::LoadOptions& needs) const {
    if (paths.empty() || !std::ranges::all_of(paths, model::may_be_folded)) return load_samples(needs);
    if (!selection.ranks.is_everything() || selection.has_time_range() || !selection.region.empty() ||
        !selection.metric.empty() || selection.threads != model::ThreadChoice::usual ||
        selection.time != model::TimeKind::cpu) {
        throw base::UsageError("samples cannot be chosen from folded files; give those options when you make them");
    }
    model::Profile profile = model::load_folded(paths);
    if (profile.counts.empty()) throw base::Error("there are no samples in " + paths.front());
    return profile;
}

model::Profile CommonOptions::load_calls() const {
    model::Profile profile = load({.samples = false, .calls = true});
    if (profile.has_calls) return profile;
    throw base::Error(
        "this run has no traced calls; record it with --trace-mpi, --trace PATTERN or --trace-config FILE");
}

void CommonOptions::print(std::string_view text) const {
    output::write_file(output, text);
}

void CommonOptions::refuse_terminal() const {
    if (output.empty() && isatty(STDOUT_FILENO) != 0) throw base::UsageError("name a file for the result with -o");
}

void add_sample_options(CLI::App& command, CommonOptions& options) {
    command.add_option("-o,--output", options.output, "Where to write the result")->type_name("FILE");
    options::add_selection_options(command, options.selection);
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

void add_source_options(CLI::App& command, output::SourcePlaces& places) {
    const auto add_mappings = [&places](const std::vector<std::string>& mappings) {
        for (const std::string& mapping : mappings) {
            const std::size_t equals = mapping.find('=');
            if (equals == std::string::npos)
                throw base::UsageError("--source-map needs OLD=NEW, not '" + mapping + "'");
            places.path_map.emplace_back(mapping.substr(0, equals), mapping.substr(equals + 1));
        }
    };
    command
        .add_option_function<std::vector<std::string>>("--source-map", add_mappings,
                                                       "What was built in the folder OLD is now in NEW")
        ->type_name("OLD=NEW")
        ->allow_extra_args(false);
    command.add_option("--source-dir", places.folders, "Look for the source files in this folder")
        ->type_name("DIR")
        ->allow_extra_args(false);
}

}  // namespace mpisample::report

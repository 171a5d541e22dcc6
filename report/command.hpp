#pragma once

// What the subcommands share. Each has a file that defines its add_..._command(), and a line in main.cpp.

#include <CLI/CLI.hpp>
#include <memory>
#include <string>
#include <vector>

#include "model/profile.hpp"
#include "options/choices.hpp"
#include "output/report/source_files.hpp"

namespace mpisample::report {

struct CommonOptions {
    std::vector<std::string> paths;
    model::Selection selection;
    std::string output;  ///< Empty for standard output.
    bool json = false;

    model::Profile load(const model::LoadOptions& needs) const;

    /// These throw base::Error if the input has no samples or, for load_calls(), no traced calls.
    model::Profile load_samples(const model::LoadOptions& needs = {}) const;
    model::Profile load_samples_or_folded(const model::LoadOptions& needs = {}) const;
    model::Profile load_calls() const;

    /// Writes the whole result to where -o says.
    void print(std::string_view text) const;

    /// For results that are not meant for people: throws base::UsageError if the output would go to a terminal.
    void refuse_terminal() const;
};

/// Adds the options that choose samples, and -o.
void add_sample_options(CLI::App& command, CommonOptions& options);

/// As add_sample_options(), plus the positional PATH... Add any other positionals before calling it.
void add_input_options(CLI::App& command, CommonOptions& options);

/// As add_input_options(), plus --json.
void add_table_options(CLI::App& command, CommonOptions& options);

void add_top_option(CLI::App& command, std::size_t& rows);

/// Adds --source-map and --source-dir.
void add_source_options(CLI::App& command, output::SourcePlaces& places);

void add_summary_command(CLI::App& app);
void add_hang_command(CLI::App& app);
void add_predict_command(CLI::App& app);
void add_callgraph_command(CLI::App& app);
void add_source_command(CLI::App& app);
void add_loops_command(CLI::App& app);
void add_diff_command(CLI::App& app);
void add_scaling_command(CLI::App& app);
void add_html_command(CLI::App& app);
void add_calls_command(CLI::App& app);
void add_graph_command(CLI::App& app);
void add_export_command(CLI::App& app);
void add_messages_command(CLI::App& app);

}  // namespace mpisample::report

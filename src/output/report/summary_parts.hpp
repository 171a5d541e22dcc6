#pragma once

// The summary's sentences and tables, for the text, the JSON and the page.

#include <string>
#include <vector>

#include "analysis/report/summary.hpp"
#include "output/report/measure.hpp"

namespace mpisample::output {

struct KeyedTable {
    std::string key;
    Table table;
    bool is_minor = false;  ///< It has nothing to say about this run, and the text leaves it out.
};

/// UTF-8 text of about this many bytes at most, with `...` where it was cut.
std::string cut_short(std::string text, std::size_t longest);

/// Broken into lines, with a last newline.
std::string paragraph(std::string_view text);

/// A long C++ name loses its template arguments, and then its parameters.
std::string abbreviated(const std::string& name);

/// Abbreviated, printable and cut short, for a sentence.
std::string short_name(const std::string& name);

/// The state totals without MPI's start and end, which would outweigh all else in a short run.
analysis::StateWeights working_totals(const analysis::Summary& summary);

std::string command_of(const model::Profile& profile);

/// Such as "4 ranks on 2 hosts, 12.0 s, sampled at 999 Hz".
std::string run_facts(const model::Profile& profile);

/// How many samples there are, and how many of them are lost or truncated.
std::string sample_facts(const model::Profile& profile);

/// What a reader has to know before trusting the figures.
std::vector<std::string> caveats(const model::Profile& profile, const analysis::Summary& summary);

Table rank_table(const model::Profile& profile, const analysis::Summary& summary);

/// All tables but that of the ranks, with all their rows.
std::vector<KeyedTable> summary_tables(const model::Profile& profile, const analysis::Summary& summary);

/// The tables that have rows, cut to `top` rows each and with abbreviated names. The states and the tree keep all rows
/// that have time. Unless `all` is set, minor tables and rows of under 1% are left out.
std::vector<Table> shortened(std::vector<KeyedTable>&& tables, std::size_t top, bool all);

}  // namespace mpisample::output

#include "options/choices.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "base/error.hpp"
#include "base/text.hpp"

namespace mpisample::options {
namespace {

using analysis::View;
using model::Selection;
using model::ThreadChoice;
using model::TimeKind;

CLI::Option* add_text_option(CLI::App& app, const std::string& name, const std::string& value, const std::string& help,
                             const std::function<void(const std::string&)>& take) {
    return app.add_option_function<std::string>(name, take, help)->option_text(value);
}

void check_window(const Selection& selection) {
    if (selection.from_ns >= selection.to_ns) throw base::UsageError("--from has to be earlier than --to.");
}

void add_sample_options(CLI::App& app, Selection& selection) {
    const auto add = [&](auto&&... arguments) { return add_text_option(app, arguments...)->group("Choosing samples"); };
    add("--run", "ID", "Take this run of the folder, not the newest",
        [&](const std::string& text) { selection.run_id = text; });
    add("--ranks", "LIST", "Only these ranks, as in 0,4-7,0-1023:64",
        [&](const std::string& text) { selection.ranks = base::RankList::parse(text); });
    add("--threads", "main|all", "Only main threads; or all, with --time wall their blocked time too",
        [&](const std::string& text) { selection.threads = text == "main" ? ThreadChoice::main : ThreadChoice::all; })
        ->check(CLI::IsMember({"main", "all"}));
    add("--time", "cpu|wall", "cpu (default): user and system time; wall: also blocked time",
        [&](const std::string& text) { selection.time = text == "wall" ? TimeKind::wall : TimeKind::cpu; })
        ->check(CLI::IsMember({"cpu", "wall"}));
    add("--from", "S", "Only from this many seconds after the run's start", [&](const std::string& text) {
        selection.from_ns = base::parse_duration(text, "--from");
        check_window(selection);
    });
    add("--to", "S", "Only up to this many seconds after the run's start", [&](const std::string& text) {
        selection.to_ns = base::parse_duration(text, "--to");
        check_window(selection);
    });
    add("--metric", "EVENT", "Count this event of mpisample's --count, in place of time",
        [&](const std::string& text) { selection.metric = text; });
    add("--region", "NAME", "Only inside this region of the program",
        [&](const std::string& text) { selection.region = text; });
}

void add_naming_options(CLI::App& app, symbols::Options& options) {
    const std::string group = "Naming code";
    app.add_flag_callback(
           "--lines", [&] { options.lines = true; }, "Add file:line to each frame")
        ->group(group);
    app.add_flag_callback(
           "--no-inline", [&] { options.inlines = false; }, "Leave out inlined frames")
        ->group(group);
    app.add_option("--debug-dir", options.debug_dirs, "Also look here for debug files; may be repeated")
        ->option_text("DIR")
        ->allow_extra_args(false)
        ->group(group);
    app.add_option("--sysroot", options.sysroot, "Look for the nodes' files under this folder")
        ->option_text("DIR")
        ->group(group);
}

}  // namespace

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

void add_selection_options(CLI::App& app, Selection& selection) {
    add_sample_options(app, selection);
    add_naming_options(app, selection.symbols);
    add_text_option(app, "-j,--jobs", "N", "Work with N threads (default: one for each CPU)",
                    [&](const std::string& text) {
                        selection.jobs = base::parse_integer<unsigned>(text).value_or(0);
                        if (selection.jobs == 0)
                            throw base::UsageError("-j: '" + text + "' is not a number of threads, such as 8.");
                    });
}

}  // namespace mpisample::options

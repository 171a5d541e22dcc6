#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/error.hpp"
#include "base/rank_list.hpp"
#include "base/text.hpp"
#include "record/check.hpp"
#include "record/metrics/mpi_variables.hpp"
#include "record/perf/event.hpp"
#include "record/session.hpp"

namespace {

using namespace mpisample;

constexpr const char* help_footer =
    R"(Options end at PROGRAM. Each has an environment twin, as MPISAMPLE_FREQUENCY is for --frequency.

Examples:
  mpirun -n 4 mpisample ./a.out
  srun mpisample -o prof.%j --ranks 0-1023:64 ./a.out input.dat
  mpirun -n 2 mpisample --trace-mpi --trace 'solve_*' ./a.out
  mpisample-collapse | flamegraph.pl > flame.svg

The exit status is the program's, or 125 for a usage error, 126 if the program cannot run, 127 if it is not found.)";

std::string twin_of(std::string name) {
    for (char& letter : name) letter = letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
    return "MPISAMPLE_" + name;
}

class CommandLine {
public:
    CommandLine() {
        app_.footer(help_footer);
        app_.set_version_flag("--version", "mpisample " MPISAMPLE_VERSION);
        add_sampling_options();
        add_run_options();
        add_tracing_options();
        app_.add_flag("--check", check, "Say what this machine allows, and how to get what it does not");
        app_.add_flag("--list-events", list_events, "List the names that -e and --count take");
    }

    /// Returns false if it has printed --help or --version, so that there is nothing left to do.
    bool parse(const std::vector<std::string>& words) {
        auto program = words.begin();
        while (program != words.end() && program->starts_with('-') && *program != "--" && *program != "-") {
            const CLI::Option* option = app_.get_option_no_throw(*program++);
            if (option != nullptr && option->get_items_expected_min() > 0 && program != words.end()) ++program;
        }
        try {
            app_.parse(std::vector<std::string>(std::make_reverse_iterator(program), words.rend()));
        } catch (const CLI::Success& answer) {
            const bool is_help = dynamic_cast<const CLI::CallForHelp*>(&answer) != nullptr;
            fmt::print("{}\n", is_help ? help() : answer.what());
            return false;
        } catch (const CLI::ParseError& error) {
            throw base::UsageError(fmt::format("{}. `mpisample --help` lists the options.", error.what()));
        }
        apply_twins();
        if (program != words.end() && *program == "--") ++program;
        options.command.assign(program, words.end());
        options.version = MPISAMPLE_VERSION;
        return true;
    }

    record::Options options;
    bool check = false;
    bool list_events = false;

private:
    std::string help() const {
        std::string text = app_.help();
        constexpr std::string_view usage = "[OPTIONS]";
        return text.insert(text.find(usage) + usage.size(), " [--] PROGRAM [ARG...]");
    }

    /// Takes each option that the command line lacks from its environment variable, its "twin". CLI11 can do that too,
    /// but it would ignore an invalid value, and would not let -F override the variable for -c.
    void apply_twins() {
        const bool has_frequency = app_.count("--frequency") > 0, has_period = app_.count("--period") > 0;
        if (has_frequency && has_period) throw base::UsageError("-F and -c both set the rate. Give one of them.");
        for (CLI::Option* option : app_.get_options()) {
            const std::string name = option->get_lnames().front();
            const bool is_rate = name == "frequency" || name == "period";
            if (option->count() > 0 || (is_rate && (has_frequency || has_period)) || name == "help" ||
                name == "version")
                continue;
            const char* value = std::getenv(twin_of(name).c_str());
            if (value == nullptr || *value == '\0') continue;
            try {
                for (const std::string_view item : base::split(value, name == "trace" ? ';' : '\0'))
                    option->add_result(std::string(item));
                option->run_callback();
            } catch (const std::runtime_error& error) {
                throw base::UsageError(fmt::format("correct or unset {}: {}", twin_of(name), error.what()));
            }
        }
    }

    void add_text(const std::string& names, const std::string& type, const std::string& help,
                  const std::function<void(const std::string&)>& take) {
        app_.add_option_function<std::string>(names, take, help)->type_name(type)->take_last();
    }

    void add_plain(const std::string& names, const std::string& type, std::string& target, const std::string& help) {
        add_text(names, type, help, [&target](const std::string& text) { target = text; });
    }

    template <typename Number>
    void add_count(const std::string& names, const std::string& type, Number& target, Number most,
                   const std::string& help) {
        add_text(names, type, help, [names, &target, most](const std::string& text) {
            target = base::parse_integer<Number>(text).value_or(0);
            if (target >= 1 && target <= most) return;
            throw base::UsageError(fmt::format("{}: '{}' is not a whole number from 1 to {}.",
                                               names.substr(names.find("--")), text, most));
        });
    }

    void add_time(const std::string& name, std::int64_t& target, const std::string& help) {
        add_text(name, "S", help,
                 [name, &target](const std::string& text) { target = base::parse_duration(text, name); });
    }

    void add_sampling_options() {
        add_text("-F,--frequency", "HZ", "Samples per second and thread; auto falls from 724 to 34 (auto)",
                 [this](const std::string& text) {
                     options.frequency = base::parse_integer<std::uint32_t>(text).value_or(0);
                     if (text == "auto" || (options.frequency >= 1 && options.frequency <= record::highest_frequency))
                         return;
                     throw base::UsageError(fmt::format("--frequency: '{}' is not auto or a whole number from 1 to {}.",
                                                        text, record::highest_frequency));
                 });
        add_plain("-e,--event", "NAME", options.event, "What to sample, by its libpfm4 name (task-clock)");
        add_count<std::uint64_t>("-c,--period", "N", options.period, INT64_MAX,
                                 "Sample every Nth event, in place of -F");
        app_.add_flag("--force-rate", options.force_rate,
                      "Keep the rate, up to 10,000 Hz, even if it slows the program");
        app_.add_option("--count", options.counters,
                        "Count these events beside time, as in cycles,instructions; mpi:NAME is a variable of MPI")
            ->type_name("EVENTS")
            ->join(',');
        add_text("--engine", "NAME", "auto, agent or ring (auto)", [this](const std::string& text) {
            using record::Engine;
            const std::map<std::string, Engine> engines{
                {"auto", Engine::automatic}, {"agent", Engine::agent}, {"ring", Engine::ring}};
            if (!engines.contains(text))
                throw base::UsageError(fmt::format("--engine: '{}' is not auto, agent or ring.", text));
            options.engine = engines.at(text);
        });
        app_.add_flag("--no-partners", options.no_partners, "Do not count or record MPI calls, unless they are traced");
        add_time("--delay", options.delay_ns, "Begin to record after this many seconds");
        add_text("--duration", "S", "Record for this many seconds", [this](const std::string& text) {
            options.duration_ns = base::parse_duration(text, "--duration");
            if (options.duration_ns == 0)
                throw base::UsageError("--duration: 0 would record nothing. Leave it out to record to the end.");
        });
    }

    void add_run_options() {
        add_plain("-o,--output", "DIR", options.output,
                  "Where runs go; expands %j, %h, %q{VAR} and %% (mpisample.data)");
        add_text("--ranks", "LIST", "Record only these ranks, as in 0,4-7,0-1023:64", [this](const std::string& text) {
            base::RankList::parse(text);
            options.ranks = text;
        });
        add_text(
            "--max-size", "SIZE", "The most that a rank's file may take, as in 100M", [this](const std::string& text) {
                options.max_size = base::parse_size(text, "--max-size");
                if (options.max_size < record::smallest_max_size)
                    throw base::UsageError(fmt::format("--max-size: '{}' holds no stack. Give at least 4K.", text));
            });
        add_text(
            "--keep-binaries", "SIZE", "The most that a run keeps of its binaries, for naming; 0 for nothing (512M)",
            [this](const std::string& text) { options.keep_binaries = base::parse_size(text, "--keep-binaries"); });
        add_plain("--rank-variable", "VAR", options.rank_variable,
                  "The variable that holds the rank, for an unknown launcher");
        add_text("--run-name", "NAME", "The run's folder under DIR, in place of one made from the launcher's ids",
                 [this](const std::string& text) {
                     if (text.empty() || text.starts_with('.') || text.find('/') != std::string::npos) {
                         throw base::UsageError(
                             fmt::format("--run-name: '{}' is no plain name. Use -o for the folder above it.", text));
                     }
                     options.run_name = text;
                 });
    }

    void add_tracing_options() {
        record::calls::Options& tracing = options.tracing;
        app_.add_flag("--trace-mpi", tracing.mpi, "Record every MPI call");
        app_.add_option("--trace", tracing.patterns, "Time every call of the functions that match; may be repeated")
            ->type_name("PATTERN[@LIBRARY]")
            ->allow_extra_args(false);
        app_.add_flag("--trace-mpi-internals", tracing.mpi_internals,
                      "--trace-mpi, and --trace on MPI's libraries and plug-ins");
        add_plain("--trace-config", "FILE", tracing.config_file,
                  "The same choices, from an Intel Trace Collector style file");
        add_time("--trace-min-duration", tracing.min_duration_ns,
                 "Leave shorter calls out of the timeline, as in 10us");
        add_count("--trace-depth", "N", tracing.depth, 1'000'000U, "Leave calls nested deeper out of the timeline");
        add_text("--trace-max-size", "SIZE", "The most timeline that a rank writes, or unlimited; counts go on (256M)",
                 [&tracing](const std::string& text) {
                     tracing.max_size = text == "unlimited" ? UINT64_MAX : base::parse_size(text, "--trace-max-size");
                 });
    }

    CLI::App app_{"Runs PROGRAM as one rank of a job and samples its call stacks.", "mpisample"};
};

void print_events() {
    for (const record::perf::EventDescription& event : record::perf::known_events())
        fmt::print("{:<44} {}\n", event.name, event.text);
    record::print_mpi_variables();
}

}  // namespace

int main(int count, char** words) {
    try {
        CommandLine line;
        if (!line.parse({words + 1, words + count})) return 0;
        if (line.list_events) {
            print_events();
            return 0;
        }
        if (line.check) return record::check_machine(line.options) ? 0 : 1;
        if (line.options.command.empty()) {
            throw base::UsageError(
                "no program was given. Write `mpirun -n 4 mpisample ./a.out`, or see `mpisample --help`.");
        }
        record::run_rank(line.options);
    } catch (const std::exception& error) {
        base::tell(error.what());
        return record::launch::usage_status;
    }
}

#include <fmt/format.h>

#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "command.hpp"
#include "output/report/reports.hpp"

namespace mpisample::report {
namespace {

/// A C++ operator's name may have an equals sign too, so the last one counts.
std::pair<std::string, double> parse_speed_up(std::string_view text) {
    const std::size_t equals = text.rfind('=');
    const std::string_view function = base::trim(text.substr(0, equals));
    double factor = 0;
    const bool has_factor = equals != std::string_view::npos &&
                            CLI::detail::lexical_cast(std::string(base::trim(text.substr(equals + 1))), factor);
    if (function.empty() || !has_factor || std::isnan(factor) || factor < 1e-3) {
        throw base::UsageError(fmt::format(
            "--faster needs FUNCTION=FACTOR with a factor of at least 0.001, as in solve=2 or solve=1.5, not '{}'",
            text));
    }
    return {std::string(function), factor};
}

}  // namespace

void add_predict_command(CLI::App& app) {
    auto common = std::make_shared<CommonOptions>();
    auto changes = std::make_shared<analysis::WhatIf>();
    CLI::App& command = *app.add_subcommand("predict", "How long the run would take after a change");
    const auto add_speed_ups = [changes](const std::vector<std::string>& texts) {
        for (const std::string& text : texts) changes->faster.push_back(parse_speed_up(text));
    };
    command
        .add_option_function<std::vector<std::string>>("--faster", add_speed_ups,
                                                       "That function, with its callees, is so many times faster")
        ->type_name("FUNCTION=FACTOR")
        ->allow_extra_args(false);
    command.add_option("--balance", changes->balanced, "All ranks spend the same time in that function")
        ->type_name("FUNCTION")
        ->allow_extra_args(false);
    command.add_flag("--ideal-network", changes->has_ideal_network, "Data moves between ranks in no time");
    add_table_options(command, *common);
    command.footer(
        "The changes combine.\n\nExamples:\n  mpisample-report predict --faster solve=2\n"
        "  mpisample-report predict --balance assemble --ideal-network --json run.data");
    command.callback([common, changes] {
        if (changes->faster.empty() && changes->balanced.empty() && !changes->has_ideal_network)
            throw base::UsageError(
                "predict needs a change: --faster FUNCTION=FACTOR, --balance FUNCTION or --ideal-network");
        if (!common->selection.region.empty())
            throw base::UsageError(
                "predict replays whole ranks, so it takes no --region; name a function, or use --from and --to");
        const model::Profile profile = common->load_samples();
        const analysis::Forecast forecast = analysis::forecast(profile, analysis::MpiStacks(profile), *changes);
        common->print(output::predict_report(profile, *changes, forecast, common->json));
    });
}

}  // namespace mpisample::report

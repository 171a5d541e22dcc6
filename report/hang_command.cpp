#include "command.hpp"
#include "output/report/reports.hpp"

namespace mpisample::report {

void add_hang_command(CLI::App& app) {
    auto common = std::make_shared<CommonOptions>();
    CLI::App& command =
        *app.add_subcommand("hang", "Where the ranks of a running or killed job stand, and for whom they wait");
    add_table_options(command, *common);
    command.footer("Examples:\n  mpisample-report hang\n  mpisample-report hang --json --to 60 run.data");
    command.callback([common] {
        common->selection.symbols.lines = true;
        const model::Profile profile = common->load_samples();
        const analysis::Hang hang = analysis::find_hang(profile, analysis::MpiStacks(profile));
        common->print(output::hang_report(profile, hang, common->json));
    });
}

}  // namespace mpisample::report

#include <optional>

#include "command.hpp"
#include "output/trace/message_tables.hpp"

namespace mpisample::report {
namespace {

constexpr std::size_t message_rows_in_text = 10;
constexpr std::size_t message_rows_in_json = 100'000;

struct MessagesOptions : CommonOptions {
    std::optional<std::size_t> top;
};

void show_messages(const MessagesOptions& options) {
    const analysis::MessageSummary summary = analysis::summarize_messages(options.load({.calls = true}));
    options.print(options.json ? output::messages_json(summary, options.top.value_or(message_rows_in_json))
                               : output::messages_text(summary, options.top.value_or(message_rows_in_text)));
}

}  // namespace

void add_messages_command(CLI::App& app) {
    const auto options = std::make_shared<MessagesOptions>();
    CLI::App& command = *app.add_subcommand("messages", "Who sends to whom, message sizes, late senders and queues");
    command.add_option("--top", options->top, "Rows in each table; 0 for all (default: 10, or 100000 with --json)")
        ->type_name("N")
        ->check(CLI::NonNegativeNumber.description(""));
    add_table_options(command, *options);
    command.footer(R"(Examples:
  mpisample-report messages
  mpisample-report messages --json --top 0 --from 10 run.data)");
    command.callback([options] { show_messages(*options); });
}

}  // namespace mpisample::report

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "output/folded.hpp"
#include "output/report/reports.hpp"
#include "output/report/summary_parts.hpp"

namespace mpisample::output {
namespace {

using analysis::Loop;

std::string width_text(const Loop& loop, unsigned cpu_bits) {
    if (loop.vector_bits == 0) return loop.has_scalar_floats ? "scalar" : "scalar, no floats";
    if (cpu_bits == 0) return fmt::format("{} {}", loop.vector_name, loop.vector_bits);
    return fmt::format("{} {} of {}", loop.vector_name, loop.vector_bits, cpu_bits);
}

Table loop_table(const model::Profile& profile, const analysis::HotLoops& hot) {
    const Measure measure(profile.run.header);
    Table table{
        fmt::format("Loops by their own {}, summed over ranks, and the parts of it at divisions, loads and in calls",
                    measure.noun()),
        {{"share", "share", ColumnKind::share},
         measure.column("self", "self"),
         measure.column("calls", ""),
         {"division_share", "divisions", ColumnKind::share},
         {"load_share", "loads", ColumnKind::share},
         {"call_share", "calls", ColumnKind::share},
         {"vector_bits", "", ColumnKind::count},
         {"vector_set", ""},
         {"", "vector bits"},
         {"bound", "bound"},
         {"depth", "", ColumnKind::count},
         {"function", ""},
         {"file", ""},
         {"line", "", ColumnKind::count},
         {"module", ""},
         {"address", "", ColumnKind::count},
         {"", "loop"}}};
    for (const Loop& loop : hot.loops) {
        const auto& [function, file, line] = loop.place;
        const std::uint64_t all = loop.self + loop.callees, start = loop.addresses.front();
        const std::string where =
            file.empty() ? fmt::format("at {:#x}", start) : fmt::format("({}:{})", base::base_name(file), line);
        table.rows.push_back({share_of(loop.self, profile.quality.total), measure(loop.self), measure(loop.callees),
                              share_of(loop.at_divisions, all), share_of(loop.at_loads, all),
                              share_of(loop.callees, all), std::uint64_t{loop.vector_bits},
                              loop.vector_bits == 0 ? Cell() : Cell(loop.vector_name),
                              width_text(loop, hot.cpu_vector_bits),
                              loop.may_be_memory_bound ? Cell("memory?") : Cell(), std::uint64_t{loop.depth}, function,
                              file.empty() ? Cell() : Cell(file), file.empty() ? Cell() : Cell(std::uint64_t{line}),
                              hot.codes[loop.code].module.path, start, abbreviated(function) + ' ' + where});
    }
    return table;
}

/// Unless `is_whole`, it has only the instructions that lie in a loop or have samples.
Table instruction_table(const model::Profile& profile, const analysis::HotCode& code, bool is_whole) {
    const Measure measure(profile.run.header);
    std::vector<std::uint64_t> addresses;
    std::uint64_t self = 0;
    for (const analysis::SampledInstruction& instruction : code.instructions)
        addresses.push_back(instruction.address), self += instruction.self;
    const std::vector<symbols::Chain> chains = model::name_with_lines(profile, code.module, addresses);
    Table table{fmt::format("Instructions of {}, with a bar for each loop around them",
                            chains.empty() ? "" : short_name(chains.front().front().name)),
                {{"share", "share", ColumnKind::share},
                 measure.column("self", "self"),
                 measure.column("calls", "calls"),
                 {"address", "", ColumnKind::count},
                 {"", "address"},
                 {"file", ""},
                 {"line", "", ColumnKind::count},
                 {"", "line"},
                 {"depth", "", ColumnKind::count},
                 {"text", ""},
                 {"", "instruction"}}};
    for (std::size_t index = 0; index < chains.size(); ++index) {
        const auto& [address, text, own, callees, depth] = code.instructions[index];
        if (!is_whole && depth == 0 && own + callees == 0) continue;
        const symbols::Frame& source = chains[index].back();
        const auto unless_zero = [&](double amount) { return amount != 0 || is_whole ? Cell(amount) : Cell(); };
        const bool has_line = !source.file.empty();
        table.rows.push_back({unless_zero(share_of(own, self)), unless_zero(measure(own)),
                              unless_zero(measure(callees)), address, fmt::format("{:#x}", address),
                              has_line ? Cell(source.file) : Cell(),
                              has_line ? Cell(std::uint64_t{source.line}) : Cell(),
                              has_line ? fmt::format("{}:{}", base::base_name(source.file), source.line) : "",
                              std::uint64_t{depth}, text, std::string(depth, '|') + (depth != 0 ? " " : "") + text});
    }
    return table;
}

}  // namespace

std::string loop_report(const model::Profile& profile, const analysis::HotLoops& hot, const LoopOptions& options) {
    Table loops = loop_table(profile, hot);
    const std::span codes = options.with_instructions ? std::span(hot.codes) : std::span<const analysis::HotCode>();
    if (options.json) {
        Json json{{"cpu_vector_bits", hot.cpu_vector_bits != 0 ? Json(hot.cpu_vector_bits) : Json()},
                  {"loops", to_json(loops)}};
        for (const analysis::HotCode& code : codes) {
            for (Json& row : to_json(instruction_table(profile, code, true)))
                json["instructions"].push_back(std::move(row));
        }
        return json_text(json);
    }
    keep_top(loops, options.top);
    std::string text =
        loops.rows.empty() ? "No loop of native code outside MPI has samples.\n" : to_text(loops, screen_width);
    if (hot.cpu_vector_bits != 0) text += fmt::format("The CPU has vectors of {} bits.\n", hot.cpu_vector_bits);
    if (std::ranges::any_of(std::span(hot.loops).first(loops.rows.size()), &Loop::may_be_memory_bound))
        text += "`memory?` is a guess: most samples of that loop are at its loads from arrays.\n";
    for (const analysis::HotCode& code : codes) text += '\n' + to_text(instruction_table(profile, code, false));
    return text;
}

}  // namespace mpisample::output

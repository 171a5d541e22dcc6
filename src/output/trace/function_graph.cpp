#include "output/trace/function_graph.hpp"
#include "base/spellings.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "format/mpi_events.hpp"
#include "output/folded.hpp"
#include "output/table.hpp"
#include "output/trace/calls.hpp"

namespace mpisample::output {
namespace {

using model::RankTrace;
using model::ThreadTrace;
using model::TracedCall;

/// A call as it is shown: at its depth below the chosen ones, and on the run's clock.
struct GraphCall {
    const TracedCall& call;
    const model::TracedFunction& function;
    std::uint32_t depth;
    double start_s;
    std::string site, details;
};

class GraphPrinter {
public:
    virtual ~GraphPrinter() = default;
    virtual void begin_thread(const RankTrace& trace, const ThreadTrace& thread) = 0;
    virtual void add(const GraphCall& shown) = 0;
    virtual void finish() = 0;
};

class TextGraph final : public GraphPrinter {
public:
    explicit TextGraph(OutputFile& out) : out_(out) {}

    void begin_thread(const RankTrace& trace, const ThreadTrace& thread) override {
        close_down_to(0);
        out_.write(fmt::format("{}# rank {}, thread {} of {} (pid {}, tid {})\n#{:>12} {:>11} | FUNCTION\n",
                               std::exchange(separator_, "\n"), trace.header.rank, thread.thread.number,
                               printable(thread.thread.program), thread.thread.pid, thread.thread.tid, "START (s)",
                               "DURATION"));
    }

    void add(const GraphCall& shown) override {
        close_down_to(shown.depth);
        std::string name = printable(shown.function.name);
        if (shown.function.kind == format::FunctionKind::region) {
            name = "region \"" + name + "\"";
        } else if (name.find_first_of("(+") == std::string::npos) {
            name += "()";
        }
        if (shown.call.count != 1) name += fmt::format(" x {}", shown.call.count);
        line_ = fmt::format("{:13.6f} {:>11} | {}{}", shown.start_s,
                            format_seconds(static_cast<double>(shown.call.busy_ns) / 1e9), indent(shown.depth), name);
        comment_ = comment(shown);
        depth_ = shown.depth;
    }

    void finish() override { close_down_to(0); }

private:
    /// A deep recursion would make the output grow with the square of its depth.
    static std::string indent(std::uint32_t depth) {
        constexpr std::uint32_t deepest = 100;
        return std::string(2 * std::min(depth, deepest), ' ') + (depth > deepest ? fmt::format("[{}] ", depth) : "");
    }

    static std::string comment(const GraphCall& shown) {
        std::string text = shown.details;
        const auto add = [&](const std::string& part) { text += (text.empty() ? "" : "; ") + part; };
        if (shown.call.interleaved) add("in turn with its neighbours");
        if (shown.call.unfinished) add("had not returned");
        if (!shown.site.empty()) add("from " + shown.site);
        return text.empty() ? text : "  /* " + printable(text) + " */";
    }

    /// Only the next call says whether the last one has callees.
    void close_down_to(std::uint32_t next_depth) {
        if (line_.empty()) return;
        out_.write(std::exchange(line_, {}) + (next_depth > depth_ ? " {" : ";") + comment_ + "\n");
        while (depth_ > next_depth) out_.write(fmt::format("{:25} | {}}}\n", "", indent(--depth_)));
    }

    OutputFile& out_;
    const char* separator_ = "";
    std::string line_, comment_;
    std::uint32_t depth_ = 0;
};

/// Writes a call at a time, as a trace may be too large to hold as JSON.
class JsonGraph final : public GraphPrinter {
public:
    explicit JsonGraph(OutputFile& out) : out_(out) {}

    void begin_thread(const RankTrace& trace, const ThreadTrace& thread) override {
        thread_ = {{"rank", trace.header.rank}, {"pid", thread.thread.pid}, {"thread", thread.thread.number}};
    }

    void add(const GraphCall& shown) override {
        Json row = thread_;
        row.update(Json{{"name", shown.function.name},
                        {"kind", kind_name(shown.function.kind)},
                        {"depth", shown.depth},
                        {"start_s", shown.start_s},
                        {"duration_s", static_cast<double>(shown.call.busy_ns) / 1e9},
                        {"count", shown.call.count},
                        {"interleaved", shown.call.interleaved},
                        {"unfinished", shown.call.unfinished},
                        {"site", shown.site},
                        {"details", shown.details}});
        out_.write(std::exchange(before_row_, ",\n  "));
        out_.write(row.dump(-1, ' ', false, Json::error_handler_t::replace));
    }

    void finish() override { out_.write("\n]}\n"); }

private:
    OutputFile& out_;
    Json thread_;
    const char* before_row_ = "{\"calls\": [\n  ";
};

/// A name matches as it does for --trace, and also without its place in a stripped file.
bool is_graph_root(const std::string& pattern, const std::string& name) {
    std::vector<std::string> spellings;
    base::add_spellings(name, spellings);
    base::add_spellings(name.substr(0, std::min(name.find('?'), name.find(" ("))), spellings);
    // Of the names with a scope, only Fortran's have no parameters.
    const bool is_fortran =
        base::is_fortran_symbol(name) || (name.find("::") != std::string::npos && name.find('(') == std::string::npos);
    const std::string glob = base::without_spaces(pattern);
    return std::ranges::any_of(spellings, [&](const std::string& spelling) {
        return spelling == glob || fnmatch(glob.c_str(), spelling.c_str(), is_fortran ? FNM_CASEFOLD : 0) == 0;
    });
}

class GraphWalker {
public:
    GraphWalker(const GraphOptions& options, GraphPrinter& printer) : options_(options), printer_(printer) {}

    void add_rank(const RankTrace& trace) {
        std::vector<bool> is_root;
        for (const model::TracedFunction& function : trace.functions) {
            is_root.push_back(options_.function.empty() || is_graph_root(options_.function, function.name));
        }
        for (const ThreadTrace& thread : trace.threads) add_thread(trace, thread, is_root);
    }

    bool has_shown_call() const { return has_shown_call_; }

private:
    static constexpr std::uint32_t outside = ~std::uint32_t{0};

    void add_thread(const RankTrace& trace, const ThreadTrace& thread, const std::vector<bool>& is_root) {
        std::uint32_t root_depth = outside, skipped_depth = outside;
        std::uint64_t roots = 0;
        for (const TracedCall& call : thread.calls) {
            for (std::uint32_t* depth : {&root_depth, &skipped_depth}) {
                if (call.depth <= *depth) *depth = outside;
            }
            const model::TracedFunction& function = trace.functions[call.function];
            if (skipped_depth == outside && (call.hidden || call.busy_ns < options_.min_duration_ns)) {
                skipped_depth = call.depth;
            }
            if (skipped_depth != outside) continue;
            if (root_depth == outside) {
                if (!is_root[call.function]) continue;
                if (options_.limit != 0 && roots == options_.limit) return;
                if (roots++ == 0) printer_.begin_thread(trace, thread);
                root_depth = call.depth;
            }
            if (options_.depth != 0 && call.depth - root_depth >= options_.depth) continue;
            printer_.add({call, function, call.depth - root_depth, static_cast<double>(call.start_ns) / 1e9,
                          call.site != TracedCall::no_site ? trace.sites[call.site] : "",
                          format::mpi::describe(thread.payload(call))});
            has_shown_call_ = true;
        }
    }

    const GraphOptions& options_;
    GraphPrinter& printer_;
    bool has_shown_call_ = false;
};

}  // namespace

void write_function_graph(const model::Profile& profile, const GraphOptions& options, OutputFile& out) {
    TextGraph text(out);
    JsonGraph json(out);
    GraphPrinter& printer = options.json ? static_cast<GraphPrinter&>(json) : text;
    GraphWalker walker(options, printer);
    for (std::size_t index = 0; index < profile.ranks.size(); ++index) {
        walker.add_rank(profile.open_rank(index)->trace(model::TraceDetail::chosen));
    }
    if (!walker.has_shown_call()) {
        const std::string what = options.function.empty() ? "call" : "call of " + printable(options.function);
        throw base::Error("the chosen part of the timeline has no " + what +
                          "; `mpisample-report calls` lists what was traced");
    }
    printer.finish();
}

}  // namespace mpisample::output

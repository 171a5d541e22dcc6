#include "output/trace/function_graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.hpp"
#include "base/spellings.hpp"
#include "format/mpi_events.hpp"
#include "model/calls/calls_in_order.hpp"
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
    std::uint64_t number;  ///< An outermost call's number in its thread, with --nth or --slowest. Otherwise 0.
};

/// The line that explains how a name is spelled, or nothing for a plain one.
std::string_view explain_spelling(std::string_view name) {
    const bool is_doubtful = name.find("? (") != std::string_view::npos;
    if (name.find("+0x") == std::string_view::npos) {
        return is_doubtful ? "left? (or right): the linker gave both functions the same code" : "";
    }
    if (is_doubtful) return "name? (file+0x10): a function without a symbol; the name is a guess from its code";
    return name.ends_with(')') ? "name (file+0x10): a function without a symbol, named for the export that leads to it"
                               : "file+0x10: a function without a symbol, by its address in that file";
}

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
        if (shown.function.kind == format::FunctionKind::code) legend_.insert(explain_spelling(shown.function.name));
        if (shown.call.count != 1) {
            name += fmt::format(" x {}", shown.call.count);
            legend_.insert("x N: N calls in one entry, with the sum of their durations");
        }
        line_ = fmt::format("{:13.6f} {:>11} | {}{}", shown.start_s,
                            format_seconds(static_cast<double>(shown.call.busy_ns) / 1e9), indent(shown.depth), name);
        comment_ = comment(shown);
        depth_ = shown.depth;
    }

    void finish() override {
        close_down_to(0);
        legend_.erase("");
        if (!legend_.empty()) out_.write("\n");
        for (const std::string_view line : legend_) out_.write(fmt::format("# {}\n", line));
    }

private:
    /// Capped, since a deep recursion would make the output grow with the square of its depth.
    static std::string indent(std::uint32_t depth) {
        constexpr std::uint32_t deepest = 100;
        return std::string(2 * std::min(depth, deepest), ' ') + (depth > deepest ? fmt::format("[{}] ", depth) : "");
    }

    static std::string comment(const GraphCall& shown) {
        std::string text = shown.details;
        const auto add = [&](const std::string& part) { text += (text.empty() ? "" : "; ") + part; };
        if (shown.number != 0) add(fmt::format("call {}", shown.number));
        if (shown.call.interleaved) add("in turn with its neighbours");
        if (shown.call.unfinished) add("had not returned");
        if (!shown.site.empty()) add("from " + shown.site);
        return text.empty() ? text : "  /* " + printable(text) + " */";
    }

    /// Writes the pending line, and closes braces down to `next_depth`. A line is held back because only the next call
    /// tells whether it has callees.
    void close_down_to(std::uint32_t next_depth) {
        if (line_.empty()) return;
        out_.write(std::exchange(line_, {}) + (next_depth > depth_ ? " {" : ";") + comment_ + "\n");
        while (depth_ > next_depth) out_.write(fmt::format("{:25} | {}}}\n", "", indent(--depth_)));
    }

    OutputFile& out_;
    const char* separator_ = "";
    std::string line_, comment_;
    std::set<std::string_view> legend_;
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
        if (shown.number != 0) row["number"] = shown.number;
        out_.write(std::exchange(before_row_, ",\n  "));
        out_.write(row.dump(-1, ' ', false, Json::error_handler_t::replace));
    }

    void finish() override { out_.write("\n]}\n"); }

private:
    OutputFile& out_;
    Json thread_;
    const char* before_row_ = "{\"calls\": [\n  ";
};

/// Finds the outermost calls that the options choose, and those inside them.
class GraphWalker : public model::OrderedCallVisitor {
public:
    explicit GraphWalker(const GraphOptions& options) : options_(options) {}

    void begin_thread(const RankTrace& trace, const ThreadTrace& thread) override {
        trace_ = &trace;
        thread_ = &thread;
        root_depth_ = skipped_depth_ = outside;
        roots_ = 0;
        for (std::size_t index = is_root_.size(); index < trace.functions.size(); ++index) {
            is_root_.push_back(options_.function.empty() ||
                               base::shown_name_matches(options_.function, trace.functions[index].name));
        }
    }

    bool add(const TracedCall& call, std::span<const std::uint8_t> payload) final {
        for (std::uint32_t* depth : {&root_depth_, &skipped_depth_}) {
            if (call.depth <= *depth) *depth = outside;
        }
        if (skipped_depth_ == outside && (call.hidden || call.busy_ns < options_.min_duration_ns)) {
            skipped_depth_ = call.depth;
        }
        if (skipped_depth_ != outside || (root_depth_ == outside && !is_root_[call.function])) return true;
        if (root_depth_ == outside) {
            root_depth_ = call.depth;
            root_number_ = roots_ + 1;
            roots_ += call.count;
        }
        return take(call, call.depth - root_depth_, payload);
    }

protected:
    /// As add(), with the depth below the outermost call.
    virtual bool take(const TracedCall& call, std::uint32_t depth, std::span<const std::uint8_t> payload) = 0;

    const GraphOptions& options_;
    const RankTrace* trace_ = nullptr;
    const ThreadTrace* thread_ = nullptr;

    /// Of the current outermost call. A folded entry covers the numbers up to `roots_`.
    std::uint64_t root_number_ = 0;

    std::uint64_t roots_ = 0;

private:
    static constexpr std::uint32_t outside = ~std::uint32_t{0};

    std::vector<bool> is_root_;  ///< By index into one rank's functions, so each rank needs its own walker.
    std::uint32_t root_depth_ = outside, skipped_depth_ = outside;
};

struct SlowestCall {
    std::uint64_t number = 0;
    double duration_ns = -1;
};
using SlowestCalls = std::map<format::ThreadId, SlowestCall>;

class SlowestCallFinder final : public GraphWalker {
public:
    using GraphWalker::GraphWalker;

    SlowestCalls slowest;

private:
    bool take(const TracedCall& call, std::uint32_t depth, std::span<const std::uint8_t> /*payload*/) override {
        if (depth != 0) return true;
        const double mean_ns = static_cast<double>(call.busy_ns) / static_cast<double>(call.count);
        if (SlowestCall& known = slowest[thread_->id]; mean_ns > known.duration_ns) known = {root_number_, mean_ns};
        return true;
    }
};

class PrintingWalker final : public GraphWalker {
public:
    PrintingWalker(const GraphOptions& options, SlowestCalls slowest, GraphPrinter& printer)
        : GraphWalker(options), slowest_(std::move(slowest)), printer_(printer) {}

    void begin_thread(const RankTrace& trace, const ThreadTrace& thread) override {
        GraphWalker::begin_thread(trace, thread);
        first_ = options_.slowest ? slowest_[thread.id].number : options_.nth;
        shown_roots_ = 0;
    }

    bool has_shown_call = false;

private:
    bool take(const TracedCall& call, std::uint32_t depth, std::span<const std::uint8_t> payload) override {
        if (roots_ < first_) return true;
        if (depth == 0) {
            if (options_.limit != 0 && shown_roots_ == options_.limit) return false;
            if (shown_roots_++ == 0) printer_.begin_thread(*trace_, *thread_);
        }
        if (options_.depth != 0 && depth >= options_.depth) return true;
        printer_.add({call, trace_->functions[call.function], depth, static_cast<double>(call.start_ns) / 1e9,
                      call.site != TracedCall::no_site ? trace_->sites[call.site] : "", format::mpi::describe(payload),
                      depth == 0 && first_ != 0 ? root_number_ : 0});
        has_shown_call = true;
        return true;
    }

    SlowestCalls slowest_;
    GraphPrinter& printer_;
    std::uint64_t first_ = 0, shown_roots_ = 0;
};

}  // namespace

void write_function_graph(const model::Profile& profile, const GraphOptions& options, OutputFile& out) {
    TextGraph text(out);
    JsonGraph json(out);
    GraphPrinter& printer = options.json ? static_cast<GraphPrinter&>(json) : text;
    bool has_shown_call = false;
    for (std::size_t index = 0; index < profile.ranks.size(); ++index) {
        SlowestCallFinder finder(options);
        if (options.slowest) model::read_calls_in_order(profile, index, finder);
        PrintingWalker walker(options, std::move(finder.slowest), printer);
        model::read_calls_in_order(profile, index, walker);
        has_shown_call |= walker.has_shown_call;
    }
    if (!has_shown_call) {
        std::string what = options.nth != 0 ? fmt::format("call {}", options.nth) : "call";
        if (!options.function.empty()) what += " of " + printable(options.function);
        throw base::Error("the chosen part of the timeline has no " + what +
                          "; `mpisample-report calls` lists what was traced");
    }
    printer.finish();
}

}  // namespace mpisample::output

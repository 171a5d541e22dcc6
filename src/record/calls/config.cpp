#include "record/calls/config.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "record/calls/config_text.hpp"
#include "record/calls/patterns.hpp"

namespace mpisample::record::calls {
namespace {

constexpr std::size_t largest_config = 16 << 20;

/// The first words of the Intel Trace Collector's other directives, such as LOGFILE-NAME and MEM-BLOCKSIZE.
constexpr std::array other_directives = {
    "altstack", "autoflush", "check",    "cluster",     "compress",  "counter", "current",    "deadlock",
    "demangle", "detailed",  "enter",    "environment", "extended",  "flush",   "frame",      "frames",
    "group",    "handle",    "internal", "keep",        "logfile",   "mem",     "nmcmd",      "os",
    "pctrace",  "plugin",    "process",  "progname",    "protofile", "start",   "statistics", "stf",
    "stopfile", "sync",      "synced",   "time",        "timer",     "unify",   "verbose",    "vt"};

bool is_other_directive(const std::string& word) {
    return std::ranges::find(other_directives, word.substr(0, word.find_first_of("-_"))) != other_directives.end();
}

/// Finds the single colon in CLASS:SYMBOL. `::` belongs to a C++ or Fortran name.
std::size_t find_class_separator(std::string_view text) {
    for (std::size_t at = text.size(); at-- > 0;) {
        if (text[at] != ':') continue;
        const std::size_t last = at;
        while (at > 0 && text[at - 1] == ':') --at;
        const bool in_brackets = text.substr(0, at).ends_with("[abi") || text.substr(last).starts_with(":]");
        if ((last - at) % 2 == 0 && !in_brackets && !text.substr(0, at).ends_with('[')) return at;
    }
    return std::string_view::npos;
}

bool is_count_of_callers(std::string_view word) {
    const auto parts = base::split(word, ':');
    return parts.size() <= 2 &&
           std::ranges::all_of(parts, [](auto part) { return base::parse_integer<unsigned>(part).has_value(); });
}

class ConfigParser {
public:
    explicit ConfigParser(std::string name) : name_(std::move(name)) {}

    void parse_line(std::string_view text, std::size_t number) {
        origin_ = fmt::format("{}, line {}", name_, number);
        const ConfigLine line = split_config_line(text, origin_);
        if (line.words.empty()) return;
        const std::string first = base::to_lower(line.words[0]);
        const bool is_directive = first == "state" || first == "symbol" || first == "activity";
        if (is_directive && (line.words.size() > 1 || !line.starts_quoted)) return parse_directive(first, line.words);
        if (line.words.size() == 1) return add_symbol(line.words[0], true);
        if (is_other_directive(first) && first.find('(') == std::string::npos) return ignore(line.words[0]);
        if (line.text.find('(') != std::string::npos || first.ends_with("operator")) return add_symbol(line.text, true);
        fail(
            fmt::format("'{}' is no directive; write STATE, SYMBOL or ACTIVITY with a pattern and ON or OFF, or one "
                        "function name alone",
                        line.words[0]));
    }

    Config finish() {
        if (!ignored_.empty()) {
            std::string list;
            for (const std::string& word : ignored_) list += (list.empty() ? "" : ", ") + word;
            config_.notices.push_back(
                fmt::format("{}: ignoring what only the Intel Trace Collector uses: {}", name_, list));
        }
        return std::move(config_);
    }

private:
    [[noreturn]] void fail(const std::string& what) const { throw base::UsageError(origin_ + ": " + what); }

    void ignore(std::string word) {
        std::ranges::transform(word, word.begin(), [](unsigned char letter) { return std::toupper(letter); });
        if (std::ranges::find(ignored_, word) == ignored_.end()) ignored_.push_back(std::move(word));
    }

    void parse_directive(const std::string& directive, const std::vector<std::string>& words) {
        if (words.size() < 3 || words[1].empty()) fail(words[0] + " needs a pattern, and then ON, OFF or a number");
        std::optional<bool> on;
        for (const std::string& word : std::span(words).subspan(2)) {
            const std::string rule = base::to_lower(word);
            if (rule == "fold" || rule == "unfold") {
                ignore(rule);
                on = on.value_or(true);
            } else if (rule == "on" || rule == "off" || is_count_of_callers(rule)) {
                on = rule != "off";
            } else {
                fail(fmt::format("'{}' is not ON, OFF or a number; put a pattern that has spaces in double quotes",
                                 word));
            }
        }
        if (directive == "activity") return add_state(words[1], "*", on == true);
        add_symbol(words[1], on == true);
    }

    void add_symbol(const std::string& text, bool on) {
        const std::size_t separator = find_class_separator(text);
        if (separator == std::string::npos) return add_state("*", text, on);
        add_state(text.substr(0, separator), text.substr(separator + 1), on);
    }

    /// `group` is a class in the Intel Trace Collector's sense: MPI, Application for all else, or the name of any
    /// library.
    void add_state(const std::string& group, const std::string& symbol, bool on) {
        Rule rule = parse_pattern(
            symbol, fmt::format("{} ('{}')", origin_, is_only_stars(group) ? symbol : group + ":" + symbol));
        rule.on = rule.warn_if_unused = on;
        rule.ignore_case = true;
        const std::string top = group.substr(0, group.find(':'));
        const bool in_mpi = glob_matches(top, "MPI", true), in_application = glob_matches(top, "Application", true);
        const bool names_mpi_call = base::to_lower(symbol).starts_with("mpi_");

        if (rule.scope == Rule::Scope::named_library) return add(rule, rule.scope);
        if (in_mpi && (!in_application || names_mpi_call || is_only_stars(symbol))) {
            add_mpi_rule(rule, !in_application || names_mpi_call);
        } else if (in_mpi && !on && has_wildcards(symbol)) {
            add(rule, Rule::Scope::mpi_calls);
        }
        if (in_application && in_mpi && names_mpi_call) {
            rule.warn_if_unused = false;
            add(rule, Rule::Scope::program);
        } else if (in_application) {
            add(rule, in_mpi ? Rule::Scope::anywhere : Rule::Scope::outside_mpi);
        } else if (in_mpi) {
            if (!on) add(rule, Rule::Scope::mpi_internals);
        } else {
            rule.library = top;
            add(rule, Rule::Scope::named_library);
        }
    }

    /// The Intel Trace Collector traces MPI by default. So if a file's first MPI rule switches calls off, the rest are
    /// on.
    void add_mpi_rule(const Rule& rule, bool names_mpi) {
        if (!std::exchange(speaks_of_mpi_, true) && names_mpi && !rule.on) {
            Rule everything = rule;
            everything.function = "*";
            everything.on = true;
            everything.scope = Rule::Scope::mpi_calls;
            config_.rules.insert(config_.rules.begin(), everything);
        }
        add(rule, Rule::Scope::mpi_calls);
    }

    void add(Rule rule, Rule::Scope scope) {
        rule.scope = scope;
        rule.warn_if_unused &= scope != Rule::Scope::mpi_calls;
        config_.rules.push_back(std::move(rule));
    }

    std::string name_;
    std::string origin_;
    Config config_;
    std::vector<std::string> ignored_;
    bool speaks_of_mpi_ = false;
};

}  // namespace

Config parse_config(std::string_view bytes, const std::string& name) {
    ConfigParser parser(name);
    const std::string text = normalize_config_text(bytes, name);
    std::size_t number = 0;
    for (const std::string_view line : base::split(text, '\n')) parser.parse_line(line, ++number);
    return parser.finish();
}

Config read_config(const std::string& path) {
    const base::Descriptor file = base::open_for_reading(path);
    std::string bytes;
    std::array<char, 1 << 14> block{};
    ssize_t size = -1;
    while (file && (size = read(file.get(), block.data(), block.size())) > 0) {
        bytes.append(block.data(), size);
        if (bytes.size() > largest_config) throw base::UsageError("--trace-config: " + path + " is larger than 16 MB");
    }
    if (size < 0)
        throw base::UsageError(fmt::format("--trace-config: cannot read {}: {}", path, base::errno_text(errno)));
    return parse_config(bytes, path);
}

}  // namespace mpisample::record::calls

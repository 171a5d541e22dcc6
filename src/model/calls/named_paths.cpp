#include "model/calls/named_paths.hpp"

#include <algorithm>
#include <map>

#include "base/spellings.hpp"
#include "model/calls/counted_calls.hpp"

namespace mpisample::model {
namespace {

class PathNamer {
public:
    PathNamer(const format::Contents& contents, const CodeNames& names, RankTrace& trace)
        : contents_(contents), names_(names), trace_(trace), modules_(contents.modules.size()) {}

    std::uint32_t function(const format::CallPath& path) {
        TracedFunction function{path.name, path.kind, ""};
        if (path.kind == format::FunctionKind::code) {
            const symbols::Frame& frame = chain(path.entry).front();
            function.name = frame.name;
            function.library = frame.module;
            function.unmarked_name = frame.unmarked_name();
        }
        const auto [found, is_new] = functions_.try_emplace(function, trace_.functions.size());
        if (is_new) trace_.functions.push_back(std::move(function));
        return found->second;
    }

    std::uint32_t site(format::Frame address) {
        const symbols::Frame& frame = chain(address).back();
        std::string text = site_text(frame.name, frame.file, frame.line);
        const auto [found, is_new] = sites_.try_emplace(text, trace_.sites.size());
        if (is_new) trace_.sites.push_back(std::move(text));
        return found->second;
    }

    void add_library(const format::PatchOutcome& outcome) {
        const auto [found, is_new] =
            libraries_.try_emplace(contents_.modules[outcome.module].path, trace_.libraries.size());
        if (is_new) trace_.libraries.push_back({found->first, 0, {}});
        PatchedLibrary& library = trace_.libraries[found->second];
        library.module = contents_.modules[outcome.module];
        library.patched += outcome.patched;
        for (const std::uint64_t entry : outcome.entries) {
            library.functions.emplace_back(chain({outcome.module, entry}).front().unmarked_name());
        }
        for (const auto& [address, reason] : outcome.skipped) {
            library.skipped.push_back({chain({outcome.module, address}).front().name, reason});
        }
    }

private:
    const symbols::Chain& chain(format::Frame address) {
        std::optional<CodeNames::ModuleIndex>& module = modules_[address.module];
        if (!module) module = names_.find_module(contents_.modules[address.module]);
        const symbols::Chain& found = names_.chain(*module, address.address);
        return found.empty() ? own_code_ : found;
    }

    static symbols::Chain own_code() {
        symbols::Chain chain(1);
        chain.front().name = "[mpisample]";
        return chain;
    }

    const format::Contents& contents_;
    const CodeNames& names_;
    RankTrace& trace_;
    const symbols::Chain own_code_ = own_code();
    std::vector<std::optional<CodeNames::ModuleIndex>> modules_;
    std::map<TracedFunction, std::uint32_t> functions_;
    std::map<std::string, std::uint32_t> sites_, libraries_;
};

/// Walks the tree depth first, with a count of the open calls of each function.
void mark_recursions(const format::TraceSummary& summary, std::size_t functions, std::vector<NamedPath>& paths) {
    std::vector<std::vector<format::CallPathId>> callees(paths.size());
    for (format::CallPathId id = 1; id < paths.size(); ++id) {
        if (const auto& path = summary.paths[id]) callees[path->caller].push_back(id);
    }
    std::vector<std::uint32_t> open(functions);
    std::vector<format::CallPathId> stack(paths.empty() ? 0 : 1, format::no_call_path);
    while (!stack.empty()) {
        std::vector<format::CallPathId>& waiting = callees[stack.back()];
        if (waiting.empty()) {
            if (const NamedPath& path = paths[stack.back()]; path.is_chosen) --open[path.function];
            stack.pop_back();
            continue;
        }
        NamedPath& path = paths[stack.emplace_back(waiting.back())];
        waiting.pop_back();
        if (path.is_chosen) path.is_recursion = open[path.function]++ > 0;
    }
}

}  // namespace

void add_trace_addresses(const format::Contents& contents, const format::TraceSummary& summary, CodeNames& names) {
    std::vector<std::optional<CodeNames::ModuleIndex>> modules(contents.modules.size());
    const auto index_of = [&](std::size_t id) {
        std::optional<CodeNames::ModuleIndex>& module = modules[id];
        if (!module) module = names.add_module(contents.modules[id]);
        return *module;
    };
    const auto add = [&](format::Frame frame) { names.add_address(index_of(frame.module), frame.address); };
    for (const std::optional<format::CallPath>& path : summary.paths) {
        if (path && path->kind == format::FunctionKind::code) add(path->entry);
        if (path && path->site) add(*path->site);
    }
    for (const format::PatchOutcome& outcome : summary.patches) {
        for (const auto& skipped : outcome.skipped) names.add_listed_address(index_of(outcome.module), skipped.address);
        for (const std::uint64_t entry : outcome.entries) names.add_listed_address(index_of(outcome.module), entry);
    }
}

std::vector<NamedPath> name_paths(const format::Contents& contents, const format::TraceSummary& summary,
                                  const CodeNames& names, const Selection& selection, RankTrace& trace) {
    PathNamer namer(contents, names, trace);
    std::vector<NamedPath> paths(summary.paths.size());
    std::vector<bool> in_region(paths.size()), in_function(paths.size());
    std::vector<bool> matches;  // By function.
    for (std::size_t id = 1; id < paths.size(); ++id) {
        const std::optional<format::CallPath>& path = summary.paths[id];
        if (!path || !format::is_traced(path->kind)) continue;
        paths[id].is_traced = true;
        paths[id].function = namer.function(*path);
        if (path->site) paths[id].site = namer.site(*path->site);
        NamedPath& named = paths[id];
        if (named.function == matches.size()) {
            matches.push_back(selection.function.empty() ||
                              base::shown_name_matches(selection.function, trace.functions[named.function].name));
        }
        in_function[id] = matches[named.function] || in_function[path->caller];
        in_region[id] = selection.region.empty() || in_region[path->caller] ||
                        (path->kind == format::FunctionKind::region && path->name == selection.region);
        named.is_chosen = in_function[id] && in_region[id];
    }
    for (const format::PatchOutcome& outcome : summary.patches) namer.add_library(outcome);
    mark_recursions(summary, trace.functions.size(), paths);
    return paths;
}

}  // namespace mpisample::model

#include "model/namesakes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "runtimes/libraries.hpp"

namespace mpisample::model {
namespace {

std::string_view last_parts(std::string_view path, std::size_t parts) {
    std::size_t start = path.size();
    for (; parts > 0 && start != 0 && start != std::string_view::npos; --parts) start = path.rfind('/', start - 1);
    return parts > 0 || start == std::string_view::npos ? path : path.substr(start + 1);
}

}  // namespace

Namesakes::Identity Namesakes::identity_of(const base::Module& module, const symbols::Frame& frame) {
    if (module.kind == base::ModuleKind::python) return {module.path};
    const auto& [file, line, unit] = frame.origin;
    if (line != 0) return {file, line};
    if (unit != 0) return {file, 0, frame.module, unit};
    // C++ allows a name only one definition, whatever module holds a copy. A stack's root says whose `main` it has.
    const bool is_own_to_module = module.kind == base::ModuleKind::file && frame.name.find('(') == std::string::npos &&
                                  frame.name != "main" && frame.name != "MAIN__" && !frame.name.starts_with('_') &&
                                  !frame.name.ends_with("@plt") &&
                                  runtimes::library_kind(frame.module) == runtimes::LibraryKind::own;
    return {"", 0, is_own_to_module ? frame.module : ""};
}

void Namesakes::add(const base::Module& module, const symbols::Frame& frame) {
    Member& member = families_[frame.name][identity_of(module, frame)];
    member.start = std::min(member.start, frame.function_start);
}

void Namesakes::tell_apart(const std::string& name, bool is_python, Family& family) {
    for (auto& entry : family) {
        const Identity& own = entry.first;
        Member& member = entry.second;
        const auto is_unique = [&](auto mark) {
            return std::ranges::count(family, mark(own), [&](const auto& other) { return mark(other.first); }) == 1;
        };
        // A line tells a function only from those in its own file, and a path from those in others.
        std::size_t parts = 1;
        const auto is_confusable = [&](const auto& other) {
            return other.first.file != own.file && last_parts(other.first.file, parts) == last_parts(own.file, parts);
        };
        while (std::ranges::any_of(family, is_confusable)) ++parts;
        const std::string_view path = last_parts(own.file, parts);
        if (family.size() == 1 || (own.file.empty() && own.module.empty())) {
            member.name = name;
        } else if (is_python) {
            member.name = name.substr(0, name.size() - base::base_name(own.file).size()).append(path);
        } else if (own.file.empty()) {
            member.name = is_unique([](const Identity& one) { return one.file.empty(); })
                              ? name
                              : fmt::format("{} ({})", name, own.module);
        } else if (is_unique([](const Identity& one) { return one.file; })) {
            member.name = fmt::format("{} ({})", name, path);
        } else if (own.line != 0) {
            member.name = fmt::format("{} ({}:{})", name, path, own.line);
        } else {
            member.name = fmt::format("{} ({}+{:#x})", name, own.module, member.start);
        }
    }
}

const std::string& Namesakes::name_of(const base::Module& module, const symbols::Frame& frame) {
    Family& family = families_.at(frame.name);
    const Member& member = family.at(identity_of(module, frame));
    if (member.name.empty()) tell_apart(frame.name, module.kind == base::ModuleKind::python, family);
    return member.name;
}

}  // namespace mpisample::model

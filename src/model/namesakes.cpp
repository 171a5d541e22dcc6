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

Namesakes::Identity Namesakes::identity_of(const base::Module& module, const symbols::Frame& frame) const {
    if (module.kind == base::ModuleKind::python) return {module.path};
    const std::string& path = module.build_id.empty() ? module.path : paths_.at(module.build_id);
    const auto& [file, line, unit] = frame.origin;
    if (line != 0) return {file, line};
    if (unit != 0) return {file, 0, path, unit};
    // C++ allows a name only one definition, whatever module holds a copy. A stack's root says whose `main` it has.
    const bool is_cxx = frame.kind == symbols::NameKind::symbol && frame.name.find('(') != std::string::npos;
    const bool is_own_to_module = module.kind == base::ModuleKind::file && !is_cxx && frame.name != "main" &&
                                  frame.name != "MAIN__" && !frame.name.starts_with('_') &&
                                  !frame.name.ends_with("@plt") &&
                                  runtimes::library_kind(frame.module) == runtimes::LibraryKind::own;
    return {"", 0, is_own_to_module ? path : ""};
}

void Namesakes::add(const base::Module& module) {
    std::string& path = paths_.try_emplace(module.build_id, module.path).first->second;
    path = std::min(path, module.path);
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
        const auto shortest = [&](std::string Identity::*path) {
            std::size_t parts = 1;
            const auto is_confusable = [&](const auto& other) {
                return other.first.*path != own.*path &&
                       last_parts(other.first.*path, parts) == last_parts(own.*path, parts);
            };
            while (std::ranges::any_of(family, is_confusable)) ++parts;
            return last_parts(own.*path, parts);
        };
        const std::string_view path = shortest(&Identity::file), module = shortest(&Identity::module);
        if (own.file.empty() && own.module.empty()) {
            member.name = name;
        } else if (is_python) {
            member.name = name.substr(0, name.size() - base::base_name(own.file).size()).append(path);
        } else if (own.file.empty()) {
            member.name = is_unique([](const Identity& one) { return one.file.empty(); })
                              ? name
                              : fmt::format("{} ({})", name, module);
        } else if (is_unique([](const Identity& one) { return one.file; })) {
            member.name = fmt::format("{} ({})", name, path);
        } else if (own.line != 0) {
            member.name = fmt::format("{} ({}:{})", name, path, own.line);
        } else {
            member.name = fmt::format("{} ({}+{:#x})", name, module, member.start);
        }
    }
}

void Namesakes::mark(const base::Module& module, symbols::Frame& frame) {
    Family& family = families_.at(frame.name);
    if (family.size() == 1) return;
    const bool is_python = module.kind == base::ModuleKind::python;
    const Member& member = family.at(identity_of(module, frame));
    if (member.name.empty()) tell_apart(frame.name, is_python, family);
    if (!is_python) frame.mark_size = static_cast<std::uint32_t>(member.name.size() - frame.name.size());
    frame.name = member.name;
}

}  // namespace mpisample::model

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <functional>

#include "base/error.hpp"
#include "base/text.hpp"
#include "output/folded.hpp"

namespace mpisample::output {
namespace {

constexpr std::size_t longest_folded_line = 64 << 20;

void for_each_line(int fd, const std::string& name, const std::function<void(std::string_view)>& visit) {
    std::string pending;
    std::array<char, 1 << 16> block;
    for (ssize_t size = 0; (size = read(fd, block.data(), block.size())) != 0;) {
        if (size < 0 && errno == EINTR) continue;
        if (size < 0) throw base::Error(fmt::format("cannot read {}: {}", name, base::errno_text(errno)));
        std::string_view rest(block.data(), static_cast<std::size_t>(size));
        for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos; rest.remove_prefix(end + 1)) {
            visit(pending.append(rest.substr(0, end)));
            pending.clear();
        }
        if (pending.append(rest).size() > longest_folded_line) {
            throw base::Error(name + " is neither a sample file nor folded stacks: it has a line of more than 64 MB.");
        }
    }
    if (!pending.empty()) visit(pending);
}

/// Splits `text NUMBER`.
std::optional<std::pair<std::string_view, std::uint64_t>> split_count(std::string_view line) {
    const std::size_t space = line.rfind(' ');
    if (space == std::string_view::npos || space == 0) return std::nullopt;
    const auto count = base::parse_integer<std::uint64_t>(line.substr(space + 1));
    if (!count) return std::nullopt;
    return std::pair(line.substr(0, space), *count);
}

/// Another tool's names may break the rules that our output keeps.
std::string with_folded_names(std::string_view stack) {
    std::string text;
    for (const std::string_view frame : base::split(stack, ';'))
        (text.empty() ? text : text += ';') += folded_name(frame);
    return text;
}

/// Gives what is wrong with the line, or nothing.
std::string_view add_folded_line(std::string_view line, FoldedStacks& stacks) {
    line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
    if (line.empty()) return {};
    if (line.find('\r') != std::string_view::npos) return "has a carriage return inside; lines must end in LF or CR LF";
    const auto parts = split_count(line);
    if (!parts) return "does not end in a space and a whole number";
    const auto [stack, count] = *parts;
    if (split_count(stack)) return "has two counts";
    if (count == 0) return {};
    const auto known = stacks.find(stack);
    std::uint64_t& total = known != stacks.end() ? known->second : stacks[with_folded_names(stack)];
    return __builtin_add_overflow(total, count, &total) ? "takes a count past 64 bits" : "";
}

}  // namespace

void read_folded(const std::string& path, FoldedStacks& stacks) {
    const std::string name = path == "-" ? "standard input" : path;
    const base::Descriptor file = path == "-" ? base::Descriptor(dup(STDIN_FILENO)) : base::open_for_reading(path);
    if (!file) throw base::Error(fmt::format("cannot read {}: {}", name, base::errno_text(errno)));
    std::size_t number = 0;
    for_each_line(file.get(), name, [&](std::string_view line) {
        ++number;
        if (const std::string_view fault = add_folded_line(line, stacks); !fault.empty()) {
            throw base::Error(
                fmt::format("{} is neither a sample file nor folded stacks: line {} {}.", name, number, fault));
        }
    });
}

bool may_be_folded(const std::string& path) {
    struct stat status {};
    if (path == "-") return true;
    if (path.ends_with(".mps") || stat(path.c_str(), &status) != 0 || S_ISDIR(status.st_mode)) return false;
    if (!S_ISREG(status.st_mode)) return true;  // A pipe can be read only once.
    std::array<std::uint8_t, 16> start{};
    const base::Descriptor file = base::open_for_reading(path);
    return !file || read(file.get(), start.data(), start.size()) < 0 || !format::has_magic(start);
}

void write_folded(FoldedStacks stacks, std::string_view roots, OutputFile& file) {
    std::vector<std::string> lines;
    lines.reserve(stacks.size());
    while (!stacks.empty()) {
        auto stack = stacks.extract(stacks.begin());
        lines.push_back(std::move(stack.key() += fmt::format(" {}", stack.mapped())));
    }
    // `f (lib+0x10) 1` sorts before `f 1`, although its stack sorts after.
    if (!std::is_sorted(lines.begin(), lines.end())) std::sort(lines.begin(), lines.end());
    for (const std::string& line : lines) {
        file.write(roots);
        file.write(line);
        file.write("\n");
    }
}

}  // namespace mpisample::output

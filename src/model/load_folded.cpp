#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <functional>
#include <unordered_map>

#include "base/error.hpp"
#include "base/pair_table.hpp"
#include "base/text.hpp"
#include "model/profile.hpp"

namespace mpisample::model {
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

/// Builds a profile's tree of stacks from the lines of folded files.
class FoldedSum {
public:
    FoldedSum() {
        stacks_.add({~std::uint64_t{0}, 0});
        profile_.stacks.emplace_back();
    }

    std::uint64_t& count_of(std::string_view text) {
        // Lines are mostly sorted, so each shares its outer frames with the one before.
        const auto shared = static_cast<std::size_t>(std::ranges::mismatch(text, last_text_).in1 - text.begin());
        while (last_frames_.back().next > shared) last_frames_.pop_back();
        last_text_ = text;
        for (std::size_t start = 0; (start = last_frames_.back().next) <= text.size();) {
            const std::string_view name = text.substr(start, text.find(';', start) - start);
            last_frames_.push_back({extend(last_frames_.back().stack, name), start + name.size() + 1});
        }
        counts_.resize(stacks_.size());
        return counts_[last_frames_.back().stack];
    }

    Profile finish() && {
        for (StackId stack = root_stack; stack < counts_.size(); ++stack) {
            if (counts_[stack] == 0) continue;
            profile_.counts.push_back(
                {.stack = stack, .main_thread = true, .principal = true, .weight = counts_[stack]});
            profile_.quality.total += counts_[stack];
        }
        return std::move(profile_);
    }

private:
    struct Parsed {
        StackId stack;
        std::size_t next;  ///< Where the next frame starts in the text.
    };

    StackId extend(StackId caller, std::string_view name) {
        auto& known = caller == root_stack ? programs_ : functions_;
        const auto [frame, is_new] = known.try_emplace(std::string(name), profile_.frames.size());
        if (is_new) {
            profile_.frames.emplace_back().name = name;
            if (caller == root_stack) profile_.frames.back().kind = FrameKind::program;
        }
        const StackId stack = stacks_.add({caller, frame->second});
        if (stack == profile_.stacks.size()) profile_.stacks.push_back({caller, frame->second});
        return stack;
    }

    Profile profile_;
    std::unordered_map<std::string, FrameId> programs_, functions_;
    base::PairTable stacks_;
    std::vector<std::uint64_t> counts_;
    std::string last_text_;
    std::vector<Parsed> last_frames_{{root_stack, 0}};
};

/// Gives what is wrong with the line, or nothing.
std::string_view add_folded_line(std::string_view line, FoldedSum& stacks) {
    line = line.substr(0, line.find_last_not_of(" \t\r") + 1);
    if (line.empty()) return {};
    if (line.find('\r') != std::string_view::npos) return "has a carriage return inside; lines must end in LF or CR LF";
    const auto parts = split_count(line);
    if (!parts) return "does not end in a space and a whole number";
    const auto [stack, count] = *parts;
    if (split_count(stack)) return "has two counts";
    if (count == 0) return {};
    std::uint64_t& total = stacks.count_of(stack);
    return __builtin_add_overflow(total, count, &total) ? "takes a count past 64 bits" : "";
}

void read_folded(const std::string& path, FoldedSum& stacks) {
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

}  // namespace

bool may_be_folded(const std::string& path) {
    struct stat status {};
    if (path == "-") return true;
    if (path.ends_with(".mps") || stat(path.c_str(), &status) != 0 || S_ISDIR(status.st_mode)) return false;
    if (!S_ISREG(status.st_mode)) return true;  // A pipe can be read only once.
    std::array<std::uint8_t, 16> start{};
    const base::Descriptor file = base::open_for_reading(path);
    return !file || read(file.get(), start.data(), start.size()) < 0 || !format::has_magic(start);
}

Profile load_folded(const std::vector<std::string>& paths) {
    FoldedSum stacks;
    for (const std::string& path : paths) read_folded(path, stacks);
    Profile profile = std::move(stacks).finish();
    profile.run.header.command = paths;
    profile.run.header.event = "samples";
    profile.run.header.event_is_time = false;
    profile.run.header.period = 1;
    return profile;
}

}  // namespace mpisample::model

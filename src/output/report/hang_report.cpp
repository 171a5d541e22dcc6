#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "model/warnings.hpp"
#include "output/folded.hpp"
#include "output/report/reports.hpp"
#include "output/report/summary_parts.hpp"

namespace mpisample::output {
namespace {

using analysis::Hang;
using analysis::RankPosition;

constexpr std::size_t most_told_ranks = 3;
constexpr std::size_t most_stand_rows = 12;

double in_seconds(std::int64_t ns) {
    return static_cast<double>(ns) * 1e-9;
}

enum class Texts : std::uint8_t { fit_a_screen, whole };

std::string some_ranks(const std::vector<std::uint32_t>& ranks, Texts texts = Texts::fit_a_screen) {
    return cut_short(model::describe_ranks(ranks), texts == Texts::whole ? std::string::npos : 32);
}

/// In the order of RankPosition::Operation.
constexpr std::array<std::string_view, 5> operation_names{"", "send", "receive", "collective", "one_sided"};

std::string function_of_position(const RankPosition& position, Texts texts) {
    std::string function =
        texts == Texts::whole ? printable(position.function) : cut_short(printable(abbreviated(position.function)), 40);
    if (position.line == 0 || function.empty()) return function;
    return fmt::format("{} at {}:{}", function, printable(base::base_name(position.file)), position.line);
}

std::string place_of_position(const RankPosition& position, Texts texts = Texts::fit_a_screen) {
    if (position.is_unknown) return "not known: no further data";
    const std::string function = function_of_position(position, texts);
    if (position.has_ended)
        return !position.has_died ? "ended" : function.empty() ? "died" : "died, last seen in " + function;
    if (position.call.empty() && !position.gpu_call.empty())
        return printable(position.gpu_call) + (function.empty() ? "" : " in " + function);
    if (position.call.empty()) return function.empty() ? "outside MPI" : "outside MPI, in " + function;
    const char* const link = position.is_between_polls ? ", and between polls in " : " in ";
    return printable(position.call) + (function.empty() ? "" : link + function);
}

/// Such as "to receive from rank 2, tag 7".
std::string awaited_phrase(const Hang& hang, const RankPosition& position) {
    const std::vector<std::uint32_t>& ranks = hang.rank_sets[position.waits_for];
    const char* const verb = position.operation == RankPosition::Operation::send      ? "to send to"
                             : position.operation == RankPosition::Operation::receive ? "to receive from"
                                                                                      : "for";
    const std::string whom = position.any_source
                                 ? "any source"
                                 : (position.needs_all || ranks.size() == 1 ? "" : "some of ") + some_ranks(ranks);
    return fmt::format("{} {}{}", verb, whom, position.tag ? fmt::format(", tag {}", *position.tag) : "");
}

std::string wait_sentence(const model::Profile& profile, const Hang& hang, std::size_t index) {
    const RankPosition& position = hang.positions[index];
    const std::vector<std::uint32_t>& ranks = hang.rank_sets[position.waits_for];
    const std::uint32_t rank = profile.ranks[index].rank;
    if (position.has_ended) return fmt::format(" Rank {} has ended.", rank);
    if (position.is_unknown) {
        return fmt::format(" The data of rank {} stops at {:.1f} s: it was killed, or its writes do not arrive.", rank,
                           in_seconds(position.since_ns));
    }
    if (position.call.empty()) {
        return fmt::format(" Rank {} is {}{}, and was last seen in MPI at {:.1f} s.", rank,
                           position.gpu_call.empty() ? "" : "in ", place_of_position(position),
                           in_seconds(position.since_ns));
    }
    const char* const threads = position.has_working_thread ? ", while another of its threads is at work" : "";
    if (ranks.empty() && !position.any_source)
        return fmt::format(" Rank {} is in {}{}.", rank, place_of_position(position), threads);
    return fmt::format(" Rank {} {} {} ({}){}.", rank, position.is_polling ? "polls" : "waits",
                       awaited_phrase(hang, position), place_of_position(position), threads);
}

/// The first few ranks that are stuck, or that wait for `awaited`.
std::string waiter_sentences(const model::Profile& profile, const Hang& hang, std::optional<std::uint32_t> awaited) {
    std::string text;
    for (std::size_t index = 0, told = 0; index < hang.positions.size() && told < most_told_ranks; ++index) {
        const RankPosition& position = hang.positions[index];
        if (awaited ? !std::ranges::binary_search(hang.rank_sets[position.waits_for], *awaited) : !position.is_stuck)
            continue;
        text += wait_sentence(profile, hang, index);
        ++told;
    }
    return text;
}

/// How long ago a time of the run was, by this host's clock.
double age_in_seconds(const model::Profile& profile, std::int64_t time_ns) {
    return in_seconds(std::max<std::int64_t>(0, base::clock_ns(CLOCK_REALTIME) - profile.run.start_unix_ns - time_ns));
}

std::string freshness_sentence(const Hang& hang) {
    if (!hang.freshness.as_of_ns) return "";
    return fmt::format(" Data on NFS arrives late, so this is how the ranks stood at {:.1f} s.",
                       in_seconds(*hang.freshness.as_of_ns));
}

/// Ranks that stand at the same place share a row. The rarest places come first, since the cause is among them.
Table stand_table(const model::Profile& profile, const Hang& hang, Texts texts) {
    std::map<std::string, std::vector<std::size_t>> by_place;
    for (std::size_t index = 0; index < hang.positions.size(); ++index) {
        const RankPosition& position = hang.positions[index];
        const bool is_message = position.operation == RankPosition::Operation::send ||
                                position.operation == RankPosition::Operation::receive;
        const bool is_unclear = is_message && position.call != "MPI_Send" && position.call != "MPI_Recv";
        const std::string_view operation = operation_names[static_cast<std::size_t>(position.operation)];
        by_place[place_of_position(position, texts) + (is_unclear ? fmt::format(", for a {}", operation) : "")]
            .push_back(index);
    }
    std::vector<std::pair<std::string, std::vector<std::size_t>>> places(by_place.begin(), by_place.end());
    std::ranges::stable_sort(places, {}, [](const auto& place) { return place.second.size(); });

    Table table{"Where the ranks stand",
                {{"", "count", ColumnKind::count},
                 {"", "since", ColumnKind::seconds},
                 {"", "which"},
                 {"", "waiting for"},
                 {"", "tag"},
                 {"", "where"}}};
    for (const auto& [place, indices] : places) {
        std::vector<std::uint32_t> ranks, partners;
        std::set<std::size_t> sets;
        std::set<std::optional<std::int64_t>> tags;
        std::int64_t since_ns = 0;
        bool any_source = false;
        for (const std::size_t index : indices) {
            const RankPosition& position = hang.positions[index];
            ranks.push_back(profile.ranks[index].rank);
            since_ns = std::max(since_ns, position.since_ns);
            tags.insert(position.tag);
            any_source |= position.any_source;
            if (!position.any_source && sets.insert(position.waits_for).second)
                std::ranges::copy(hang.rank_sets[position.waits_for], std::back_inserter(partners));
        }
        std::string whom = partners.empty() ? "" : some_ranks(partners, texts);
        if (any_source) whom += whom.empty() ? "any source" : " or any source";
        const std::optional<std::int64_t> tag = *tags.begin();
        const std::string tag_text = tag ? std::to_string(*tag) : "";
        table.rows.push_back({std::uint64_t{ranks.size()}, in_seconds(since_ns), some_ranks(ranks, texts), whom,
                              tags.size() > 1 ? "several" : tag_text, place});
    }
    if (texts != Texts::whole) keep_top(table, most_stand_rows);
    return table;
}

std::string hang_json(const model::Profile& profile, const Hang& hang) {
    const auto world_ranks = [&](const std::vector<std::size_t>& indices) {
        Json ranks = Json::array();
        if (!hang.hung) return ranks;
        for (const std::size_t index : indices) ranks.push_back(profile.ranks[index].rank);
        return ranks;
    };
    Json ranks = Json::array();
    for (std::size_t index = 0; index < hang.positions.size(); ++index) {
        const RankPosition& position = hang.positions[index];
        const std::string_view operation = operation_names[static_cast<std::size_t>(position.operation)];
        ranks.push_back({{"rank", profile.ranks[index].rank},
                         {"call", position.call.empty() ? Json() : Json(position.call)},
                         {"gpu_call", position.gpu_call.empty() ? Json() : Json(position.gpu_call)},
                         {"function", position.function},
                         {"file", position.line != 0 ? Json(position.file) : Json()},
                         {"line", position.line != 0 ? Json(position.line) : Json()},
                         {"operation", operation.empty() ? Json() : Json(operation)},
                         {"since_s", in_seconds(position.since_ns)},
                         {"tag", position.tag ? Json(*position.tag) : Json()},
                         {"waits_for", hang.rank_sets[position.any_source ? 0 : position.waits_for]},
                         {"any_source", position.any_source},
                         {"ended", position.has_ended},
                         {"died", position.has_died},
                         {"unknown", position.is_unknown}});
    }
    const std::optional<std::int64_t> as_of_ns = hang.freshness.as_of_ns;
    return json_text({{"hung", hang.hung},
                      {"verdict", hang_verdict(profile, hang)},
                      {"as_of_s", as_of_ns ? Json(in_seconds(*as_of_ns)) : Json()},
                      {"age_s", as_of_ns ? Json(age_in_seconds(profile, *as_of_ns)) : Json()},
                      {"cycle", world_ranks(hang.cycle)},
                      {"roots", world_ranks(hang.roots)},
                      {"ranks", std::move(ranks)}});
}

}  // namespace

Table hang_table(const model::Profile& profile, const Hang& hang) {
    return stand_table(profile, hang, Texts::whole);
}

std::string death_verdict(const model::Profile& profile, const Hang& hang) {
    if (!hang.died) return "";
    const model::Rank& rank = profile.ranks[*hang.died];
    const format::Ending how = rank.ending.value_or(format::Ending());
    const std::string function = function_of_position(hang.positions[*hang.died], Texts::fit_a_screen);
    return fmt::format("Rank {} died {} at {:.1f} s{}.", rank.rank,
                       how.signal != 0 ? "of " + base::signal_name(how.signal)
                                       : fmt::format("with exit status {}", how.exit_code),
                       in_seconds(rank.end_ns), function.empty() ? "" : ", and was last seen in " + function) +
           waiter_sentences(profile, hang, rank.rank);
}

std::string hang_verdict(const model::Profile& profile, const Hang& hang) {
    if (hang.died) return death_verdict(profile, hang) + freshness_sentence(hang);
    if (std::ranges::all_of(hang.positions, &RankPosition::has_ended)) return "No hang: every rank has ended.";
    if (!hang.hung && hang.went_on)
        return "No hang: ranks stood in MPI at that time, and got further later." + freshness_sentence(hang);
    if (!hang.hung) return "No hang is seen, as far as the recording has come." + freshness_sentence(hang);
    const bool is_running = std::ranges::any_of(profile.ranks, [](const model::Rank& rank) { return !rank.ending; });
    const bool is_deadlock = !hang.cycle.empty();
    const char* const sure = is_running ? "is hung" : "ended hung";
    const char* const likely = is_running ? "seems hung" : "seems to have ended hung";
    std::string text =
        fmt::format("The job {}, since {:.1f} s", is_deadlock ? sure : likely, in_seconds(hang.since_ns));
    const std::vector<std::size_t>& told = is_deadlock ? hang.cycle : hang.roots;
    std::vector<std::uint32_t> ranks;
    ranks.reserve(told.size());
    for (const std::size_t index : told) ranks.push_back(profile.ranks[index].rank);
    if (told.empty()) {
        const bool knows_partners =
            std::ranges::any_of(hang.positions, [](const RankPosition& s) { return s.is_stuck && s.waits_for != 0; });
        text += knows_partners ? ": ranks stand in MPI, and it is not proven that none can go on." +
                                     waiter_sentences(profile, hang, std::nullopt)
                               : ": ranks stand in MPI, and it is not known for which rank they wait.";
    } else {
        text += fmt::format(fmt::runtime(is_deadlock ? ": a deadlock of {}." : ": the others wait for {}."),
                            some_ranks(ranks));
    }
    for (std::size_t i = 0; i < std::min(told.size(), most_told_ranks); ++i)
        text += wait_sentence(profile, hang, told[i]);
    return text + freshness_sentence(hang);
}

std::string hang_report(const model::Profile& profile, const Hang& hang, bool json) {
    if (json) return hang_json(profile, hang);
    std::string verdict = hang_verdict(profile, hang);
    if (const auto as_of_ns = hang.freshness.as_of_ns)
        verdict += fmt::format(" That was {:.0f} s ago.", age_in_seconds(profile, *as_of_ns));
    return fmt::format("{}\n{}\n\n{}\n{}", command_of(profile), run_facts(profile), paragraph(verdict),
                       to_text(stand_table(profile, hang, Texts::fit_a_screen)));
}

}  // namespace mpisample::output

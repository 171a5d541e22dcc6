#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "output/table.hpp"
#include "output/trace/message_tables.hpp"

namespace mpisample::output {
namespace {

using analysis::block_text;
using analysis::MessageSummary;

/// With more ranks than this, each row and column of the matrix covers a block of them.
constexpr std::uint32_t matrix_size = 8;

/// Each size has two columns: an exact one for JSON, and a rounded one for text.
Column exact_bytes_column(const char* key) {
    return {key, "", ColumnKind::count};
}

Column rounded_bytes_column(const std::string& heading) {
    return {"", heading, ColumnKind::count};
}

double wait_seconds(std::int64_t ns) {
    return static_cast<double>(ns) / 1e9;
}

std::size_t rows_shown(std::size_t rows, std::size_t top) {
    return top == 0 ? rows : std::min(rows, top);
}

/// The heaviest rows, and among equals the first.
template <typename Row, typename Weight>
std::vector<const Row*> heaviest_rows(const std::vector<Row>& rows, std::size_t top, Weight weight) {
    std::vector<const Row*> chosen;
    chosen.reserve(rows.size());
    for (const Row& row : rows) chosen.push_back(&row);
    const std::size_t shown = rows_shown(rows.size(), top);
    std::partial_sort(chosen.begin(), chosen.begin() + shown, chosen.end(), [&](const Row* a, const Row* b) {
        return weight(*a) != weight(*b) ? weight(*a) > weight(*b) : a < b;
    });
    chosen.resize(shown);
    return chosen;
}

std::string title_with_limit(const char* title, std::size_t rows, std::size_t top) {
    return rows_shown(rows, top) < rows ? fmt::format("{} (the largest {} of {})", title, top, rows) : title;
}

Table rank_pair_table(const MessageSummary& summary, std::size_t top) {
    Table table{title_with_limit("Who sends to whom", summary.pairs.size(), top),
                {{"sender", "sender", ColumnKind::count},
                 {"receiver", "", ColumnKind::count},
                 {summary.is_counted ? "receivers" : "", "", ColumnKind::count},
                 {"", "receiver", ColumnKind::count},
                 {"messages", "messages", ColumnKind::count},
                 exact_bytes_column("bytes"),
                 rounded_bytes_column("bytes"),
                 {"late_calls", "late", ColumnKind::count},
                 {"late_wait_s", "waited", ColumnKind::seconds}}};
    const auto weight = [](const analysis::RankPair& pair) {
        return std::pair(pair.messages.bytes, pair.messages.count);
    };
    for (const auto* pair : heaviest_rows(summary.pairs, top, weight)) {
        table.rows.push_back({std::uint64_t{pair->sender}, std::uint64_t{pair->receiver},
                              std::uint64_t{pair->receivers}, block_text(pair->receiver, pair->receivers),
                              pair->messages.count, pair->messages.bytes,
                              format_bytes(static_cast<double>(pair->messages.bytes)), pair->late.calls,
                              wait_seconds(pair->late.wait_ns)});
    }
    return table;
}

Table traffic_matrix(const MessageSummary& summary) {
    Table table{"Bytes from the ranks of each row to those of each column", {{"", " ", ColumnKind::count}}};
    const auto [labels, cells] = analysis::sum_in_blocks(summary.pairs, matrix_size);
    const std::size_t groups = labels.size();
    for (std::size_t group = 0; group < groups; ++group) {
        const std::string& label = labels[group];
        table.columns.push_back(rounded_bytes_column(label));
        auto& row = table.rows.emplace_back(1, label);
        for (const auto& cell : std::span(cells).subspan(group * groups, groups)) {
            row.emplace_back(cell.count > 0 ? format_bytes(static_cast<double>(cell.bytes)) : ".");
        }
    }
    return table;
}

Table message_size_table(const MessageSummary& summary) {
    Table table{"Message sizes",
                {exact_bytes_column("min_bytes"),
                 exact_bytes_column("max_bytes"),
                 rounded_bytes_column("from"),
                 rounded_bytes_column("below"),
                 {"messages", "messages", ColumnKind::count},
                 {"", "share", ColumnKind::share},
                 exact_bytes_column("bytes"),
                 rounded_bytes_column("bytes")}};
    for (std::uint32_t bits = 0; bits < summary.sizes.size(); ++bits) {
        const analysis::Traffic& traffic = summary.sizes[bits];
        if (traffic.count == 0) continue;
        const std::uint64_t least = format::least_bytes_of(bits), most = format::most_bytes_of(bits);
        table.rows.push_back({least, most, format_bytes(static_cast<double>(least)),
                              format_bytes(static_cast<double>(most + 1)), traffic.count,
                              static_cast<double>(traffic.count) / static_cast<double>(summary.counts.sent.count),
                              traffic.bytes, format_bytes(static_cast<double>(traffic.bytes))});
    }
    return table;
}

std::string call_place_text(const analysis::CallPlace& place) {
    return place.site.empty() ? place.function : place.function + " in " + place.site;
}

Table late_sender_table(const MessageSummary& summary, std::size_t top) {
    Table table{title_with_limit("Late senders", summary.late_senders.size(), top),
                {{"wait_s", "waited", ColumnKind::seconds},
                 {"calls", "calls", ColumnKind::count},
                 {"worst_sender", "worst sender", ColumnKind::count},
                 {"worst_sender_wait_s", "for it", ColumnKind::seconds},
                 {"send_function", ""},
                 {"send_site", ""},
                 {"wait_function", ""},
                 {"wait_site", ""},
                 {"", "sent by"},
                 {"", "awaited by"}}};
    for (const auto& row : std::span(summary.late_senders).first(rows_shown(summary.late_senders.size(), top))) {
        table.rows.push_back({wait_seconds(row.late.wait_ns), row.late.calls, std::uint64_t{row.worst_sender},
                              wait_seconds(row.worst_sender_wait_ns), row.send.function, row.send.site,
                              row.wait.function, row.wait.site, call_place_text(row.send), call_place_text(row.wait)});
    }
    return table;
}

Table collective_table(const MessageSummary& summary) {
    Table table{"Collectives, summed over ranks",
                {{"calls", "calls", ColumnKind::count},
                 exact_bytes_column("bytes_out"),
                 exact_bytes_column("bytes_in"),
                 rounded_bytes_column("out"),
                 rounded_bytes_column("in"),
                 {"name", "function"}}};
    for (const auto& row : summary.collectives) {
        table.rows.push_back({row.calls, row.bytes_out, row.bytes_in, format_bytes(static_cast<double>(row.bytes_out)),
                              format_bytes(static_cast<double>(row.bytes_in)), row.function});
    }
    return table;
}

Table one_sided_table(const MessageSummary& summary, std::size_t top) {
    Table table{title_with_limit("One-sided transfers", summary.one_sided.size(), top),
                {{"origin", "origin", ColumnKind::count},
                 {"target", "", ColumnKind::count},
                 {summary.is_counted ? "targets" : "", "", ColumnKind::count},
                 {"", "target", ColumnKind::count},
                 {"puts", "puts", ColumnKind::count},
                 exact_bytes_column("put_bytes"),
                 rounded_bytes_column("bytes"),
                 {"gets", "gets", ColumnKind::count},
                 exact_bytes_column("get_bytes"),
                 rounded_bytes_column("bytes")}};
    const auto weight = [](const analysis::OneSidedPair& pair) { return pair.puts.bytes + pair.gets.bytes; };
    for (const auto* pair : heaviest_rows(summary.one_sided, top, weight)) {
        table.rows.push_back({std::uint64_t{pair->origin}, std::uint64_t{pair->target}, std::uint64_t{pair->targets},
                              block_text(pair->target, pair->targets), pair->puts.count, pair->puts.bytes,
                              format_bytes(static_cast<double>(pair->puts.bytes)), pair->gets.count, pair->gets.bytes,
                              format_bytes(static_cast<double>(pair->gets.bytes))});
    }
    return table;
}

Table queue_table(const MessageSummary& summary, std::size_t top) {
    Table table{title_with_limit("Match queues at their longest: at least so many messages, and receives",
                                 summary.queues.size(), top),
                {{"rank", "rank", ColumnKind::count},
                 {"unexpected", "unexpected", ColumnKind::count},
                 {"unexpected_at_s", "at", ColumnKind::seconds},
                 {"posted", "posted", ColumnKind::count},
                 {"posted_at_s", "at", ColumnKind::seconds},
                 {"sender", "most from rank", ColumnKind::count},
                 {"from_sender", "of them", ColumnKind::count},
                 {"send_function", ""},
                 {"send_site", ""},
                 {"other_send_site", ""},
                 {"", "sent by"}}};
    for (const auto& [queues, sends] : std::span(summary.queues).first(rows_shown(summary.queues.size(), top))) {
        const auto when = [](std::uint64_t depth, std::int64_t time_ns) {
            return depth != 0 ? Cell(wait_seconds(time_ns)) : Cell();
        };
        const analysis::CallPlace send = sends.empty() ? analysis::CallPlace() : sends.front();
        const bool has_other = sends.size() > 1;
        table.rows.push_back({std::uint64_t{queues.rank}, queues.most_unexpected.unexpected,
                              when(queues.most_unexpected.unexpected, queues.most_unexpected.time_ns),
                              queues.most_posted.posted, when(queues.most_posted.posted, queues.most_posted.time_ns),
                              queues.from_sender != 0 ? Cell(std::uint64_t{queues.sender}) : Cell(), queues.from_sender,
                              send.function, send.site, has_other ? Cell(sends[1].site) : Cell(),
                              call_place_text(send) + (has_other ? ", or " + call_place_text(sends[1]) : "")});
    }
    return table;
}

Json queues_json(const MessageSummary& summary, std::size_t top) {
    Json rows = to_json(queue_table(summary, top));
    for (std::size_t row = 0; row < rows.size(); ++row) {
        Json& points = rows[row]["over_time"] = Json::array();
        for (const auto& [time_ns, unexpected, posted] : summary.queues[row].first.over_time)
            points.push_back({{"time_s", wait_seconds(time_ns)}, {"unexpected", unexpected}, {"posted", posted}});
    }
    return rows;
}

/// What a reader has to know before trusting the tables.
std::vector<std::string> message_caveats(const MessageSummary& summary) {
    const analysis::MessageCounts& counts = summary.counts;
    std::vector<std::string> notes;
    if (counts.sent.count + counts.received == 0 && summary.collectives.empty() && summary.one_sided.empty()) {
        notes.emplace_back(
            "No communication was recorded. With an MPI library of an unknown ABI, calls are only timed.");
    }
    if (summary.is_counted) {
        notes.emplace_back(
            "Messages and bytes are exact. Late calls and waiting are estimated from a part of the calls.");
        if (counts.ranks_with_losses > 0)
            notes.push_back(
                fmt::format("{} of the ranks still run or were killed, and lack up to a fifth of their counts.",
                            counts.ranks_with_losses));
        return notes;
    }
    if (counts.ranks_with_losses > 0) {
        notes.push_back(
            fmt::format("The figures are too low: timelines lack calls, as after --max-size, on {} of the ranks.",
                        counts.ranks_with_losses));
    }
    if (counts.unrecorded > 0) {
        notes.push_back(fmt::format("Sent while tracing was off, and left out: at least {}.", counts.unrecorded));
    }
    if (counts.matched < counts.received) {
        notes.push_back(fmt::format("Receives with no known send, and so with no late sender: {}.",
                                    counts.received - counts.matched));
    }
    if (counts.early > 0) {
        notes.push_back(
            fmt::format("{} messages arrive up to {} before they are sent: the hosts' clocks differ, and "
                        "waiting times are uncertain by at least as much.",
                        counts.early, format_seconds(wait_seconds(counts.earliest_ns))));
    }
    return notes;
}

}  // namespace

std::string messages_text(const MessageSummary& summary, std::size_t top) {
    const analysis::MessageCounts& counts = summary.counts;
    std::string text =
        fmt::format("Ranks: {}. Messages: {} sent ({}), {} received{}.\n", summary.ranks, counts.sent.count,
                    format_bytes(static_cast<double>(counts.sent.bytes)), counts.received,
                    summary.is_counted ? "" : fmt::format(", {} matched", counts.matched));
    for (const std::string& note : message_caveats(summary)) text += note + '\n';
    for (const Table& table : {traffic_matrix(summary), rank_pair_table(summary, top), message_size_table(summary),
                               late_sender_table(summary, top), queue_table(summary, top), collective_table(summary),
                               one_sided_table(summary, top)}) {
        if (!table.rows.empty()) text += '\n' + to_text(table);
    }
    return text;
}

std::string messages_json(const MessageSummary& summary, std::size_t top) {
    const analysis::MessageCounts& counts = summary.counts;
    const auto left_out = [top](std::size_t rows) { return rows - rows_shown(rows, top); };
    Json json;
    json["ranks"] = summary.ranks;
    json["messages"] = counts.sent.count;
    json["bytes"] = counts.sent.bytes;
    json["received"] = counts.received;
    json["matched"] = summary.is_counted ? Json() : Json(counts.matched);
    json["lateness_estimated"] = summary.is_counted;
    json["unrecorded"] = counts.unrecorded;
    json["notes"] = message_caveats(summary);
    json["pairs"] = to_json(rank_pair_table(summary, top));
    json["pairs_left_out"] = left_out(summary.pairs.size());
    json["sizes"] = to_json(message_size_table(summary));
    json["late_senders"] = to_json(late_sender_table(summary, top));
    json["late_senders_left_out"] = left_out(summary.late_senders.size());
    json["queues"] = queues_json(summary, top);
    json["queues_left_out"] = left_out(summary.queues.size());
    json["collectives"] = to_json(collective_table(summary));
    json["one_sided"] = to_json(one_sided_table(summary, top));
    json["one_sided_left_out"] = left_out(summary.one_sided.size());
    return json_text(json);
}

}  // namespace mpisample::output

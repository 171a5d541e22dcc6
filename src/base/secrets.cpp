#include "base/secrets.hpp"

#include <algorithm>
#include <cctype>
#include <string_view>

#include "base/text.hpp"

namespace mpisample::base {
namespace {

constexpr std::string_view secret_mask = "***";
constexpr std::string_view shell_blanks = " \t\r\n";
constexpr std::size_t nowhere = std::string_view::npos;

bool is_listed(std::string_view word, std::string_view list) {
    return std::ranges::count(split(list, ' '), word) > 0;
}

bool is_quote(char c) {
    return c == '"' || c == '\'';
}

bool is_name_character(unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.';
}

/// `--myAPIKey_2` gives my, api and key.
std::vector<std::string> words_of_name(std::string_view name) {
    const auto is_lower = [&](std::size_t i) { return i < name.size() && name[i] >= 'a' && name[i] <= 'z'; };
    const auto is_upper = [&](std::size_t i) { return i < name.size() && name[i] >= 'A' && name[i] <= 'Z'; };
    std::vector<std::string> words;
    for (std::size_t start = 0, end = 1; start < name.size(); start = end++) {
        if (!is_lower(start) && !is_upper(start)) continue;
        while (is_lower(end) || (is_upper(end) && is_upper(end - 1) && !is_lower(end + 1))) ++end;
        words.push_back(to_lower(name.substr(start, end - start)));
    }
    return words;
}

bool is_secret_word(std::string_view word) {
    for (const std::string_view ending : {"password", "passwd", "passphrase", "secret", "token"}) {
        if (word.ends_with(ending)) return true;
    }
    // Many ordinary words end in "key" or "pass" (monkey, bypass), so these count only after a known prefix.
    if (word.ends_with("key") || word.ends_with("pass")) {
        word.remove_suffix(word.ends_with("key") ? 3 : 4);
        return word.empty() || is_listed(word, "access api app auth db license master priv private secret ssh user");
    }
    return is_listed(word, "authorization credential credentials passwords pw pwd secrets");
}

bool is_secret_name(std::string_view name) {
    if (name == "PWD") return false;
    if (name.starts_with("-D") && is_secret_name(name.substr(2))) return true;
    const std::vector<std::string> words = words_of_name(name);
    return std::ranges::any_of(words, is_secret_word) &&
           !is_listed(words.back(), "bits count dir file format len length limit path size stdin type");
}

/// The end of the shell word that starts at `at`, with quoted parts skipped.
std::size_t end_of_shell_word(std::string_view text, std::size_t at) {
    while (at < text.size() && shell_blanks.find(text[at]) == nowhere && text[at] != ';' && text[at] != '&' &&
           text[at] != '|') {
        // A script inside a script has its quotes escaped.
        const std::string_view opening = text.substr(at, text[at] == '\\' ? 2 : 1);
        at += opening.size();
        if (!is_quote(opening.back())) continue;
        std::size_t closing = text.find(opening, at);
        while (opening == "\"" && closing != nowhere && text[closing - 1] == '\\')
            closing = text.find('"', closing + 1);
        if (closing != nowhere) at = closing + opening.size();
    }
    return at;
}

/// Where the value starts after a name that ends here: `--name value`, `name=value`, `name = value`, `"name": value`.
std::size_t start_of_value(std::string_view text, std::size_t name_end, bool is_option) {
    const std::size_t after = name_end + (name_end < text.size() && is_quote(text[name_end]) ? 1 : 0);
    const std::size_t next = text.find_first_not_of(" \t\r\n\\", after);
    if (next == nowhere || text.substr(next).starts_with("::")) return nowhere;
    if (text[next] == '=' && next == name_end) return next + 1;
    if (text[next] == '=' || text[next] == ':') return text.find_first_not_of(shell_blanks, next + 1);
    if (!is_option || next == after || text.substr(next).starts_with("--")) return nowhere;
    return text[next - 1] == '\\' ? next - 1 : next;
}

void mask_named_values(std::string& text, bool is_script) {
    for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
        for (end = start; end < text.size() && is_name_character(text[end]);) ++end;
        const std::string_view name = std::string_view(text).substr(start, end - start);
        if (name.empty() || !is_secret_name(name)) continue;
        const std::size_t value = start_of_value(text, end, name.starts_with('-'));
        if (value >= text.size()) continue;

        const char before = start == 0 ? ' ' : text[start - 1];
        std::size_t value_end = end_of_shell_word(text, value);
        if (is_quote(before) && text[end] != before && (text[end] == '=' || text[end] == ':')) {
            // As in "name=value": the value ends at the closing quote.
            value_end = std::min(text.find(before, value), text.size());
        } else if (!is_script && !is_quote(before) && text.find_first_of(" \t\n?") > start) {
            value_end = text.size();  // One argument that no shell will split, so all the rest is the value.
        }
        if (value_end == value) continue;
        text.replace(value, value_end - value, secret_mask);
        end = value + secret_mask.size();
    }
}

void mask_url_passwords(std::string& text) {
    for (std::size_t at = text.find("://"); at != nowhere; at = text.find("://", at)) {
        at += 3;
        const std::size_t end = std::min(text.find_first_of(shell_blanks, at), text.find("://", at));
        const std::string_view url = std::string_view(text).substr(at, end - at);
        const std::size_t colon = url.find(':'), slash = url.find('/');
        if (colon >= slash) continue;
        std::size_t host = url.rfind('@', slash);
        // People leave slashes in passwords unescaped, so search past the slash too, unless this is host:port/path.
        if (host == nowhere && !parse_integer<unsigned>(url.substr(colon + 1, slash - colon - 1))) host = url.find('@');
        if (host != nowhere && host > colon) text.replace(at + colon + 1, host - colon - 1, secret_mask);
    }
}

}  // namespace

std::vector<std::string> mask_secrets(std::vector<std::string> command) {
    std::string option;  // The word before, if it is an option that may take this one as its value.
    for (std::string& word : command) {
        const bool is_option = word.starts_with('-') && std::ranges::all_of(word, is_name_character);
        const bool is_value = is_secret_name(option) && !word.starts_with("--");
        const bool is_script = !option.starts_with("--") && option.ends_with('c');  // sh -c, bash -lc
        option = is_option ? word : "";
        if (is_value) word = secret_mask;
        mask_url_passwords(word);
        mask_named_values(word, is_script);
    }
    return command;
}

}  // namespace mpisample::base

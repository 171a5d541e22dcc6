#include "channel/environment.hpp"

#include <elf.h>

#include <algorithm>
#include <array>
#include <initializer_list>

namespace mpisample::channel {
namespace {

/// Saves a variable that we change. In `MPISAMPLE_INTERNAL_WAS_LD_PRELOAD=x`, the text after the prefix is the original
/// entry, so restoring it needs no copy.
constexpr std::string_view original_prefix = "MPISAMPLE_INTERNAL_WAS_";

/// A dummy entry that makes the number of our entries even, as hide_gap() needs. Its prefix keeps it from being taken
/// for a setting.
constexpr const char* padding = "MPISAMPLE_INTERNAL_WAS_=";

/// An item that we prepend to a colon-separated variable of the program's.
struct Addition {
    std::string_view name;
    std::string_view item;
};
constexpr std::string_view preload_name = "LD_PRELOAD";
/// AddressSanitizer would otherwise refuse to be loaded after the agent.
constexpr Addition sanitizer_addition{"ASAN_OPTIONS", "verify_asan_link_order=0"};

std::array<Addition, 2> additions(Variables settings) {
    return {Addition{preload_name, find_variable(settings, library_setting)}, sanitizer_addition};
}

std::span<char* const> entries(Variables variables) {
    std::size_t count = 0;
    while (variables != nullptr && variables[count] != nullptr) ++count;
    return {variables, count};
}

bool defines(std::string_view entry, std::string_view name) {
    return entry.size() > name.size() && entry[name.size()] == '=' &&
           std::equal(name.begin(), name.end(), entry.begin());
}

bool has_prefix(std::string_view entry, std::string_view prefix) {
    return entry.size() >= prefix.size() && std::equal(prefix.begin(), prefix.end(), entry.begin());
}

/// Writes the pieces and a NUL at `text`, advances `text` past them, and returns their start.
char* join(char*& text, std::initializer_list<std::string_view> pieces) {
    char* const start = text;
    for (const std::string_view piece : pieces) text = std::copy(piece.begin(), piece.end(), text);
    *text++ = '\0';
    return start;
}

std::size_t pointer_count(Variables environment, Variables settings) {
    return entries(environment).size() + entries(settings).size() + additions(settings).size() + 2;
}

char* original_entry(Variables environment, std::string_view name) {
    for (char* entry : entries(environment)) {
        if (has_prefix(entry, original_prefix) && defines(entry + original_prefix.size(), name)) {
            return entry + original_prefix.size();
        }
    }
    return nullptr;
}

/// On the initial stack the auxiliary vector directly follows the environment's null pointer, and some programs find it
/// that way. It cannot be moved, since libc remembers its address. So the gap that our removed entries leave between
/// the two is filled with AT_IGNORE entries, of two words each.
void hide_gap(std::span<char*> gap) {
    std::fill(gap.begin(), gap.end(), nullptr);
    if (gap.size() % 2 != 0) return;
    for (std::size_t i = 0; i < gap.size(); i += 2) gap[i] = reinterpret_cast<char*>(AT_IGNORE);
}

}  // namespace

const char* find_variable(Variables variables, std::string_view name) {
    for (const char* entry : entries(variables)) {
        if (defines(entry, name)) return entry + name.size() + 1;
    }
    return nullptr;
}

std::size_t injection_size(Variables environment, Variables settings) {
    std::size_t text = 0;
    for (const auto& [name, item] : additions(settings)) {
        const char* value = find_variable(environment, name);
        const std::size_t entry = name.size() + std::string_view(value != nullptr ? value : "").size() + sizeof "=:";
        text += 2 * entry + item.size() + original_prefix.size();
    }
    return pointer_count(environment, settings) + text / sizeof(char*) + 1;
}

Variables inject(Variables environment, Variables settings, std::span<char*> storage) {
    char* text = reinterpret_cast<char*>(storage.data() + pointer_count(environment, settings));
    char** end = storage.data();
    for (char* entry : entries(environment)) *end++ = entry;
    for (const auto& [name, item] : additions(settings)) {
        char** own =
            std::find_if(storage.data(), end, [name = name](const char* entry) { return defines(entry, name); });
        if (own == end) {
            *end++ = join(text, {name, "=", item});
        } else {
            *end++ = join(text, {original_prefix, *own});
            *own = join(text, {name, "=", item, ":", *own + name.size() + 1});
        }
    }
    for (char* entry : entries(settings)) *end++ = entry;
    const std::size_t added = static_cast<std::size_t>(end - storage.data()) - entries(environment).size();
    if (added % 2 != 0) *end++ = const_cast<char*>(padding);
    *end = nullptr;
    return storage.data();
}

void extract(char** environment, std::span<char*> settings) {
    char* const own_preload = original_entry(environment, preload_name);
    char* const own_sanitizer_options = original_entry(environment, sanitizer_addition.name);
    const auto all = entries(environment);
    std::size_t setting_count = 0;
    char** end = environment;
    for (char* entry : all) {
        if (defines(entry, preload_name)) {
            entry = own_preload;
        } else if (defines(entry, sanitizer_addition.name)) {
            entry = own_sanitizer_options;
        } else if (has_prefix(entry, setting_prefix)) {
            const bool keep = !has_prefix(entry, original_prefix) && setting_count + 1 < settings.size();
            if (keep) settings[setting_count++] = entry;
            entry = nullptr;
        }
        if (entry != nullptr) *end++ = entry;
    }
    *end = nullptr;
    hide_gap({end + 1, environment + all.size() + 1});
    settings[setting_count] = nullptr;
}

}  // namespace mpisample::channel

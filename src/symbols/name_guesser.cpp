#include "symbols/name_guesser.hpp"

#include <algorithm>
#include <cctype>
#include <optional>
#include <tuple>
#include <unordered_set>

namespace mpisample::symbols {
namespace {

/// Tells function names from the other identifiers that a library holds as strings.
class NameStyle {
public:
    explicit NameStyle(const std::vector<elf::Symbol>& dynamic_symbols) {
        for (const elf::Symbol& symbol : dynamic_symbols) {
            taken_.insert(symbol.name);
            has_fortran_ |= symbol.name.starts_with("_gfortran_") || symbol.name.starts_with("for_write_") ||
                            symbol.name.starts_with("_FortranA");
            if (symbol.defined && symbol.type == STT_FUNC) ++exports_by_prefix_[prefix(symbol.name)];
        }
    }

    bool fits(const elf::Reference& reference) const {
        const std::string_view name = reference.identifier;
        if (name.empty() || taken_.contains(name) || reference.referent == elf::Referent::fortran_file) return false;
        // Fortran's constants have no NUL and run into each other, so many look like an array that holds a name.
        if (has_fortran_ && reference.referent != elf::Referent::reported) return false;
        // C++ keeps the mangled name of a type in such an array.
        if (name.size() > 2 && std::isupper(static_cast<unsigned char>(name[0])) != 0 && name.ends_with('E') &&
            std::ranges::any_of(name.substr(1, 3), [](char c) { return c >= '0' && c <= '9'; }))
            return false;
        const auto words = std::ranges::count(name, '_') + 1;
        // Capitals alone are a constant or an environment variable, apart from short ones such as MPIR_SUM.
        if (std::ranges::none_of(name, [](char c) { return c >= 'a' && c <= 'z'; }))
            return reference.referent == elf::Referent::array && words == 2;
        if (reference.referent != elf::Referent::literal) return true;
        // Only GCC sets `__func__` apart. With other compilers, the name must begin like the library's exports.
        const auto alike = exports_by_prefix_.find(prefix(name));
        return words > 1 && name.size() >= 7 && alike != exports_by_prefix_.end() && alike->second >= 3;
    }

private:
    static std::string_view prefix(std::string_view name) { return name.substr(0, 3); }

    std::unordered_set<std::string_view> taken_;  ///< They belong to functions that are somewhere else.
    std::unordered_map<std::string_view, int> exports_by_prefix_;
    bool has_fortran_ = false;
};

}  // namespace

NameGuesser::NameGuesser(std::span<const elf::Reference> references, const std::vector<elf::AddressRange>& functions,
                         const std::vector<elf::Symbol>& dynamic_symbols) {
    const NameStyle style(dynamic_symbols);
    for (const elf::Reference& reference : references)
        if (style.fits(reference)) candidates_.push_back(reference);
    count_users(functions);
}

void NameGuesser::count_users(const std::vector<elf::AddressRange>& functions) {
    for (const elf::AddressRange& function : functions) {
        for (const elf::Reference& candidate : candidates_in(function)) {
            Users& users = users_.try_emplace(candidate.identifier, Users{function.start}).first->second;
            users.several |= users.first != function.start;
            users.smallest_size = std::min(users.smallest_size, function.end - function.start);
        }
    }
}

std::span<const elf::Reference> NameGuesser::candidates_in(elf::AddressRange function) const {
    const auto first = std::ranges::lower_bound(candidates_, function.start, {}, &elf::Reference::site);
    return {first, std::ranges::lower_bound(first, candidates_.end(), function.end, {}, &elf::Reference::site)};
}

std::string_view NameGuesser::guess(elf::AddressRange function) const {
    const std::span<const elf::Reference> candidates = candidates_in(function);
    std::unordered_map<std::string_view, std::uint64_t> uses;
    for (const elf::Reference& candidate : candidates) ++uses[candidate.identifier];

    std::tuple<bool, bool, std::uint64_t, std::string_view> best;
    for (const elf::Reference& candidate : candidates) {
        const auto users = users_.find(candidate.identifier);
        if (users == users_.end()) continue;
        // A function that was inlined elsewhere is smaller than its callers. A quarter allows for unequal copies.
        const std::uint64_t smallest = users->second.smallest_size;
        if (function.end - function.start > smallest + smallest / 4) continue;
        // GCC lays out the arrays so that a caller's `__func__` lies above those of what it inlined.
        const bool array = candidate.referent == elf::Referent::array;
        best = std::max(best, {array, !users->second.several, array ? candidate.target : uses[candidate.identifier],
                               candidate.identifier});
    }
    return std::get<std::string_view>(best);
}

}  // namespace mpisample::symbols

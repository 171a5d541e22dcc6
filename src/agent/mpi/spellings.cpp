// MPI_Send is also PMPI_Send in C, and in Fortran mpi_send_, MPI_SEND, pmpi_send__, mpi_send_f08_, pmpir_send_f08ts_
// and more. Its large-count form is MPI_Send_c, mpi_send_c_f08_ or mpi_send_f08ts_large_.

#include "agent/mpi/spellings.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "agent/mpi/function_table.hpp"

namespace mpisample::agent::mpi {
namespace {

constexpr char lower_case(char letter) {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

constexpr bool same_but_for_case(std::string_view one, std::string_view other) {
    return std::ranges::equal(one, other, {}, lower_case, lower_case);
}

/// The table of functions by name, in any letter case.
class FunctionIndex {
public:
    constexpr FunctionIndex() {
        for (std::size_t index = 0; index < std::size(functions); ++index)
            entries_[place_of(functions[index].name)] = static_cast<std::uint16_t>(index + 1);
    }

    std::optional<std::uint16_t> find(std::string_view name) const {
        const std::uint16_t entry = entries_[place_of(name)];
        return entry != 0 ? std::optional<std::uint16_t>(entry - 1) : std::nullopt;
    }

private:
    constexpr std::size_t place_of(std::string_view name) const {
        std::size_t place = 0;
        for (const char letter : name) place = (place * 33 + lower_case(letter)) % entries_.size();
        while (entries_[place] != 0 && !same_but_for_case(functions[entries_[place] - 1].name, name))
            place = (place + 1) % entries_.size();
        return place;
    }

    std::array<std::uint16_t, 2039> entries_{};  ///< An index plus one.
};
constexpr FunctionIndex functions_by_name;

bool take_prefix(std::string_view& name, std::string_view prefix) {
    if (name.size() < prefix.size() || !same_but_for_case({name.data(), prefix.size()}, prefix)) return false;
    name.remove_prefix(prefix.size());
    return true;
}

bool take_suffix(std::string_view& name, std::string_view suffix) {
    if (name.size() < suffix.size() || !same_but_for_case({name.end() - suffix.size(), name.end()}, suffix))
        return false;
    name.remove_suffix(suffix.size());
    return true;
}

}  // namespace

std::optional<Spelling> read_spelling(const char* symbol) {
    if (lower_case(symbol[0]) != 'm' && lower_case(symbol[0]) != 'p') return std::nullopt;
    std::string_view stem = symbol;
    const bool is_extension = take_prefix(stem, "mpix_") || take_prefix(stem, "pmpix_");
    if (!is_extension && !take_prefix(stem, "mpi_") && !take_prefix(stem, "pmpi_") &&
        !(stem.starts_with("pmpir_") && take_prefix(stem, "pmpir_"))) {
        return std::nullopt;
    }
    // Only the C names mix upper and lower case.
    const auto is_lower_case = [](char letter) { return letter >= 'a' && letter <= 'z'; };
    const bool is_fortran = is_lower_case(symbol[0]) || std::ranges::none_of(stem, is_lower_case);
    bool is_large = false;
    if (is_fortran) {
        while (take_suffix(stem, "_")) {
        }
        is_large = take_suffix(stem, "_large");
        if (!take_suffix(stem, "_f08") && !take_suffix(stem, "_f08ts")) take_suffix(stem, "_cptr");
    }

    std::array<char, sizeof(Function::name) + sizeof "MPIX__c"> name{};
    if (stem.size() > sizeof(Function::name)) return std::nullopt;
    char* end = name.data();
    for (const std::string_view part :
         {std::string_view(is_extension ? "MPIX_" : "MPI_"), stem, std::string_view(is_large ? "_c" : "")}) {
        end = std::ranges::copy(part, end).out;
    }
    const std::optional<std::uint16_t> function = functions_by_name.find({name.data(), end});
    return function ? std::optional(Spelling{*function, is_fortran}) : std::nullopt;
}

}  // namespace mpisample::agent::mpi

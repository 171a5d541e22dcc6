#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "elf/references.hpp"

namespace mpisample::symbols {

/// Guesses a function's name from the `__func__` strings that it hands to error and log routines. The difficulty is
/// that it also hands over those of the functions that were inlined into it. bench/names.py measures the result.
class NameGuesser {
public:
    NameGuesser(std::span<const elf::Reference> references, const std::vector<elf::AddressRange>& functions,
                const std::vector<elf::Symbol>& dynamic_symbols);

    /// Empty if nothing is likely.
    std::string_view guess(elf::AddressRange function) const;

private:
    struct Users {
        std::uint64_t first = 0;
        std::uint64_t smallest_size = UINT64_MAX;
        bool several = false;
    };

    void count_users(const std::vector<elf::AddressRange>& functions);
    std::span<const elf::Reference> candidates_in(elf::AddressRange function) const;

    std::vector<elf::Reference> candidates_;
    std::unordered_map<std::string_view, Users> users_;
};

}  // namespace mpisample::symbols

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "elf/image.hpp"
#include "unwind/tables.hpp"

namespace mpisample::patch {

/// A piece of code that a symbol or an FDE begins. It may turn out to be only a part of a function.
struct Function {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;  ///< Never past the next one's beginning.
    std::vector<std::string_view> symbols;
    bool is_exported = false;
    bool is_resolver = false;  ///< It picks the implementation of an IFUNC symbol.
};

/// In order of address, without the PLT. `tables` may be null.
std::vector<Function> list_functions(const elf::Image& image, const unwind::FrameTables* tables);

/// Each symbol as it stands and as the source spells it, or `file_name+0x1230` for a function that has none.
std::vector<std::string> names_of(const Function& function, std::string_view file_name);

/// A part that the compiler moved out of its function, by its symbol.
bool is_cold_part(const Function& function);

/// The place in `functions` of the one that holds the address, or their number.
std::size_t function_holding(const std::vector<Function>& functions, std::uint64_t address);

}  // namespace mpisample::patch

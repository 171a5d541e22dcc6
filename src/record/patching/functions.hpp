#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "elf/image.hpp"
#include "unwind/tables.hpp"

namespace mpisample::record::patching {

/// A range of code that starts at a symbol or an FDE. It may turn out to be only a part of a function.
struct Function {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;  ///< Never past the next one's beginning.
    std::vector<std::string_view> symbols;
    bool is_exported = false;
    bool is_resolver = false;  ///< It picks the implementation of an IFUNC symbol.
};

/// In order of address, without the PLT. `tables` may be null.
std::vector<Function> list_functions(const elf::Image& image, const unwind::FrameTables* tables);

/// All names that a pattern may match: each symbol, raw and demangled, or `file_name+0x1230` if there is no symbol.
std::vector<std::string> names_of(const Function& function, std::string_view file_name);

/// Whether the symbol marks it as a `.cold` part, which the compiler has split off from its function.
bool is_cold_part(const Function& function);

/// The index of the function that contains the address, or functions.size() if none does.
std::size_t function_holding(const std::vector<Function>& functions, std::uint64_t address);

}  // namespace mpisample::record::patching

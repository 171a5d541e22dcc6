#pragma once

#include <string_view>

#include "agent/mpi/function.hpp"

namespace mpisample::agent::mpi {

inline constexpr Function functions[] = {
#include "functions.inc"
};

consteval std::size_t function_index(std::string_view name) {
    std::size_t index = 0;
    while (functions[index].name != name) ++index;
    return index;
}

}  // namespace mpisample::agent::mpi

#pragma once

#include "arch/operation.hpp"

namespace mpisample::arch::x86_64 {

std::optional<Operation> read_operation(std::span<const std::uint8_t> code, std::uint64_t address);

}  // namespace mpisample::arch::x86_64

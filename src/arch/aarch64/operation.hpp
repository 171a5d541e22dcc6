#pragma once

#include "arch/operation.hpp"

namespace mpisample::arch::aarch64 {

/// Decodes only an instruction's control flow.
std::optional<Instruction> read_flow(std::span<const std::uint8_t> code, std::uint64_t address);

std::optional<Operation> read_operation(std::span<const std::uint8_t> code, std::uint64_t address);

}  // namespace mpisample::arch::aarch64

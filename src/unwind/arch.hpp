#pragma once

// The CPU-specific names that the unwinder uses, imported from src/arch.

#include "arch/bare_code.hpp"
#include "arch/registers.hpp"

namespace mpisample::unwind {

using arch::BareCode;
using arch::callee_saved;
using arch::callee_saved_mask;
using arch::frame_pointer_index;
using arch::has_link_register;
using arch::pc_register;
using arch::perf_register_mask;
using arch::read_bare_code;
using arch::read_return_thunk;
using arch::red_zone;
using arch::register_bit;
using arch::register_count;
using arch::Registers;
using arch::registers_from_context;
using arch::registers_from_perf;
using arch::registers_from_sp_pc;
using arch::return_address_offset;
using arch::return_column;
using arch::sp_register;
using arch::syscall_result_register;
using arch::without_signature;

}  // namespace mpisample::unwind

#include "arch/operation.hpp"

#include <elf.h>

#include "arch/aarch64/operation.hpp"
#include "arch/x86_64/operation.hpp"

namespace mpisample::arch {

const char* obstacle_to_reading(unsigned elf_machine) {
    if (elf_machine == EM_AARCH64) return nullptr;
    if (elf_machine != EM_X86_64) return "it is for a CPU that mpisample does not know";
#ifdef MPISAMPLE_HAS_ZYDIS
    return nullptr;
#else
    return "this mpisample was built without Zydis, which reads x86-64 code";
#endif
}

std::optional<Operation> read_operation(unsigned elf_machine, std::span<const std::uint8_t> code,
                                        std::uint64_t address) {
#ifdef MPISAMPLE_HAS_ZYDIS
    if (elf_machine == EM_X86_64) return x86_64::read_operation(code, address);
#endif
    return elf_machine == EM_AARCH64 ? aarch64::read_operation(code, address) : std::nullopt;
}

const char* vector_name(unsigned elf_machine, unsigned bits, bool is_scalable) {
    if (elf_machine == EM_AARCH64) return is_scalable ? "SVE" : "NEON";
    return bits > 256 ? "AVX-512" : bits > 128 ? "AVX" : "SSE";
}

}  // namespace mpisample::arch

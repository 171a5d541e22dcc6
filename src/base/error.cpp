#include "base/error.hpp"

#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/file.hpp"

namespace mpisample::base {

std::string errno_text(int code) {
    return std::generic_category().message(code);
}

void tell(std::string_view text) {
    const std::string line = std::string(program_invocation_short_name) + ": " + std::string(text) + "\n";
    write_all(STDERR_FILENO, {reinterpret_cast<const std::uint8_t*>(line.data()), line.size()});
}

}  // namespace mpisample::base

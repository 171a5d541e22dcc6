#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace mpisample::base {

/// A failure whose message is written for the user: the cause, then the remedy.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// An option is wrong, on the command line or in its MPISAMPLE_* environment variable.
class UsageError : public Error {
public:
    using Error::Error;
};

/// The text of an errno value.
std::string errno_text(int code);

/// A name such as `SIGSEGV` for the signals that commonly kill a program, and otherwise a text such as `signal 40`.
std::string signal_name(int signal);

/// Writes "COMMAND: TEXT" to standard error in one write, so that the lines of many ranks do not interleave.
void tell(std::string_view text);

}  // namespace mpisample::base

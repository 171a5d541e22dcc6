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

/// The command line or its environment twins are wrong.
class UsageError : public Error {
public:
    using Error::Error;
};

/// The text of an errno value.
std::string errno_text(int code);

/// Such as `SIGSEGV`, or `signal 40` for one that seldom kills a program.
std::string signal_name(int signal);

/// Writes "COMMAND: TEXT" to standard error in one write, so that the lines of many ranks do not interleave.
void tell(std::string_view text);

}  // namespace mpisample::base

#pragma once

#include <string>
#include <string_view>

#include "mpisample/base/file.hpp"

namespace mpisample::output {

/// Buffered output to a file, or to standard output if the path is empty or `-`. A regular file appears only at
/// commit(), whole, so a failure leaves no half result and spares an earlier one. Failures throw base::Error.
class OutputFile {
public:
    explicit OutputFile(std::string path);
    OutputFile(const OutputFile&) = delete;
    OutputFile& operator=(const OutputFile&) = delete;
    ~OutputFile();

    void write(std::string_view text);
    void commit();

private:
    void drain();
    [[noreturn]] void fail() const;

    std::string path_;
    std::string temporary_;
    base::Descriptor file_;
    std::string buffer_;
};

}  // namespace mpisample::output

#pragma once

#include <string>
#include <string_view>

#include "base/file.hpp"

namespace mpisample::output {

/// Buffered output to a file, or to standard output if the path is empty or `-`. A regular file is written to a
/// temporary and put in place by commit(), so a failure leaves no partial result and keeps an existing file. That
/// file's mode, owner and links are preserved: where a rename would lose them, the result is copied into it instead. A
/// recording is never overwritten. Failures throw base::Error.
class OutputFile {
public:
    explicit OutputFile(std::string path);
    OutputFile(const OutputFile&) = delete;
    OutputFile& operator=(const OutputFile&) = delete;
    ~OutputFile();

    void write(std::string_view text);
    void commit();

private:
    bool create_temporary(const std::string& folder);
    void copy_into_old_file();
    void drain();
    [[noreturn]] void fail() const;

    std::string path_;
    std::string target_;  ///< Where the path's links lead.
    std::string temporary_;
    base::Descriptor file_;
    base::Descriptor old_file_;
    bool can_rename_ = false;
    std::string buffer_;
};

/// For a result that is in memory.
void write_file(std::string path, std::string_view text);

}  // namespace mpisample::output

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mpisample::base {

/// Collects the messages of tell(), for output that has to include its own warnings. While a Transcript exists, tell()
/// prints each distinct message only once.
class Transcript {
public:
    Transcript();
    Transcript(const Transcript&) = delete;
    Transcript& operator=(const Transcript&) = delete;
    ~Transcript();

    /// False if it has the text already.
    bool add(std::string_view text);

    /// It takes no lock, so call it only while no other thread can call tell().
    const std::vector<std::string>& texts() const { return texts_; }

private:
    std::vector<std::string> texts_;
};

}  // namespace mpisample::base

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mpisample::base {

/// While one lives, tell() says each text only once, and keeps it here for a result that has to carry its warnings.
class Transcript {
public:
    Transcript();
    Transcript(const Transcript&) = delete;
    Transcript& operator=(const Transcript&) = delete;
    ~Transcript();

    /// False if it has the text already.
    bool add(std::string_view text);

    /// Ask when no other thread tells.
    const std::vector<std::string>& texts() const { return texts_; }

private:
    std::vector<std::string> texts_;
};

}  // namespace mpisample::base

#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

namespace mpisample::model {

/// How many threads for_each_index() uses: `jobs`, or with 0 one for each CPU, within the limit on descriptors.
unsigned worker_count(unsigned jobs);

/// Calls `work` for each index below `count`, handing them out in rising order. `worker` is less than
/// worker_count(jobs), and no two calls with the same one overlap. The first exception is thrown again here. Work
/// that takes long shows a progress bar with this label, if standard error is a terminal.
void for_each_index(std::size_t count, unsigned jobs, std::string_view label,
                    const std::function<void(std::size_t index, unsigned worker)>& work);

}  // namespace mpisample::model

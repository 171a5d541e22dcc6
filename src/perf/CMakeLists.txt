mpisample_room(perf mpisample_base pfm::pfm)

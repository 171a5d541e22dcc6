mpisample_room(tracer mpisample_format mpisample_patch Threads::Threads)

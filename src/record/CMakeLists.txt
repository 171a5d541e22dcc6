mpisample_room(record mpisample_channel mpisample_elf mpisample_format mpisample_launch mpisample_perf mpisample_tracer
               mpisample_unwind Threads::Threads)
target_compile_definitions(mpisample_record PRIVATE MPISAMPLE_PRIVATE_LIBDIR="${MPISAMPLE_PRIVATE_LIBDIR}")

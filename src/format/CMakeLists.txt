mpisample_folder(format
    USES base
    LIBRARIES PkgConfig::zstd PkgConfig::libdeflate
    SOURCES
        chunk.cpp definitions.cpp kept_code.cpp mpi_counts.cpp mpi_events.cpp reader.cpp samples.cpp source.cpp
        standstills.cpp trace_reader.cpp trace_writer.cpp writer.cpp)

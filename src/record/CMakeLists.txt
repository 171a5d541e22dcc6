mpisample_folder(record
    USES base arch_patching unwind elf derive runtimes channel format
    LIBRARIES pfm::pfm Threads::Threads ${CMAKE_DL_LIBS} rt
    SOURCES
        agent_channel.cpp agent_modules.cpp check.cpp container_watch.cpp plan.cpp recorder.cpp session.cpp worker.cpp
        worker_watch.cpp
        calls/collector.cpp calls/config.cpp calls/config_text.cpp calls/count_collector.cpp calls/path_table.cpp
        calls/patterns.cpp calls/rules.cpp calls/standstill_watch.cpp calls/thread_collector.cpp calls/trace_clock.cpp
        launch/child.cpp launch/fork.cpp launch/signal_detector.cpp launch/supervisor.cpp
        metrics/counter_group.cpp metrics/file_calls.cpp metrics/mpi_variables.cpp metrics/process_meter.cpp
        metrics/rank_meter.cpp
        patching/displacement.cpp patching/functions.cpp patching/patch_service.cpp
        patching/plan.cpp patching/policy.cpp patching/survey.cpp
        perf/core_kinds.cpp perf/event.cpp perf/event_names.cpp perf/interrupt_cost.cpp perf/open_event.cpp
        perf/ring.cpp
        sampling/address_space.cpp sampling/agent_source.cpp sampling/cpu_ledger.cpp sampling/ledger.cpp
        sampling/module_catalog.cpp sampling/off_cpu_ledger.cpp sampling/outside_walker.cpp sampling/pace.cpp
        sampling/proc.cpp sampling/rate.cpp sampling/ring_source.cpp sampling/spans.cpp sampling/task_table.cpp
        sampling/image_file.cpp sampling/pid_namespaces.cpp
        sampling/perf_map.cpp sampling/python_walker.cpp sampling/rule_service.cpp
        sampling/sleeping_teams.cpp sampling/thread_event.cpp sampling/thread_watch.cpp sampling/timer_deferral.cpp
        storage/announcer.cpp storage/code_keeper.cpp storage/free_space.cpp storage/name_keeper.cpp
        storage/push_schedule.cpp storage/run_folder.cpp storage/sample_log.cpp storage/storage.cpp
        storage/tail_calls.cpp)
target_compile_definitions(mpisample_record PRIVATE MPISAMPLE_PRIVATE_LIBDIR="${MPISAMPLE_PRIVATE_LIBDIR}"
                                                    MPISAMPLE_INSTALL_PREFIX="${CMAKE_INSTALL_PREFIX}")
target_include_directories(mpisample_record PRIVATE ${libdw_INCLUDE_DIRS})

mpisample_folder(output
    USES model analysis
    LIBRARIES nlohmann_json::nlohmann_json
    SOURCES
        folded_names.cpp folded_stacks.cpp output_file.cpp recordings.cpp table.cpp
        export/perfetto.cpp export/pprof.cpp export/rank_output.cpp export/speedscope.cpp
        html/page_cells.cpp html/page_grid.cpp html/page_source.cpp html/page_stacks.cpp html/page_tables.cpp
        html/page_text.cpp html/page_timeline.cpp html/page_trace.cpp html/pages.cpp
        otf2/otf2_folder.cpp
        report/call_graph_report.cpp report/diff_report.cpp report/hang_report.cpp report/source_report.cpp
        report/cost_sentences.cpp report/cost_tables.cpp report/openmp_parts.cpp report/scaling_report.cpp
        report/finding_texts.cpp report/rank_finding_texts.cpp report/verdict.cpp
        report/loop_report.cpp report/predict_report.cpp report/sampling_rates.cpp
        report/source_files.cpp report/summary_report.cpp report/summary_sentences.cpp report/summary_tables.cpp
        trace/calls.cpp trace/function_graph.cpp trace/message_tables.cpp trace/site_tables.cpp)

# The page's files become one string in the program.
set(page ${CMAKE_CURRENT_SOURCE_DIR}/html/page)
set(page_scripts
    common.js ranks.js profile.js functions.js choices.js address.js summary.js findings.js
    picture.js metrics.js flame.js function_tables.js
    calls.js trace.js scaling.js traffic.js controls.js main.js)
list(TRANSFORM page_scripts PREPEND ${page}/)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page}/index.html ${page}/style.css ${page_scripts})

set(PAGE_SCRIPT "")
foreach(script ${page_scripts})
    file(READ ${script} text)
    string(APPEND PAGE_SCRIPT "${text}")
endforeach()
file(READ ${page}/style.css PAGE_STYLE)
file(READ ${page}/index.html text)
set(PAGE_DATA ")page\", R\"page(")
string(CONFIGURE "${text}" PAGE @ONLY)
file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/page_halves.inc CONTENT "R\"page(@PAGE@)page\"\n" @ONLY)
target_include_directories(mpisample_output PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_builder.hpp)
if(PROTOZERO_INCLUDE_DIR)
    target_include_directories(mpisample_output SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
    target_compile_definitions(mpisample_output PRIVATE MPISAMPLE_HAS_PPROF)
else()
    message(STATUS "Without protozero, mpisample-report cannot export to pprof")
endif()

option(MPISAMPLE_OTF2 "Export to OTF2 if libotf2 is found" ON)
if(MPISAMPLE_OTF2)
    pkg_check_modules(otf2 IMPORTED_TARGET otf2>=3.0)
endif()
if(MPISAMPLE_OTF2 AND otf2_FOUND)
    target_link_libraries(mpisample_output PRIVATE PkgConfig::otf2)
    mpisample_sources(mpisample_output
        otf2/otf2_archive.cpp otf2/otf2_definitions.cpp otf2/otf2_events.cpp otf2/otf2_export.cpp)
else()
    message(STATUS "Without libotf2 3.0 or later, mpisample-report will not export to OTF2")
    mpisample_sources(mpisample_output otf2/otf2_absent.cpp)
endif()

# What the portable package has beyond an ordinary installation: elfutils, and the licences of all that is linked.
set(bundled ${MPISAMPLE_PORTABLE}/prefix)

# An ordinary build goes on without these.
if(NOT PROTOZERO_INCLUDE_DIR OR NOT otf2_FOUND OR (CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT MPISAMPLE_CAN_PATCH))
    message(FATAL_ERROR "protozero, OTF2 or Zydis is missing from ${bundled}. Delete that folder and run scripts/package.")
endif()

# The wrapper has no library but glibc's, since launchers copy it alone to the nodes.
set_target_properties(${commands} PROPERTIES INSTALL_RPATH_USE_LINK_PATH OFF BUILD_WITH_INSTALL_RPATH ON)
foreach(command mpisample-collapse mpisample-report)
    set_target_properties(${command} PROPERTIES INSTALL_RPATH "$ORIGIN/../${MPISAMPLE_PRIVATE_LIBDIR}")
    # The old kind of run path comes before LD_LIBRARY_PATH, on which a cluster's modules put other releases.
    target_link_options(${command} PRIVATE -Wl,--disable-new-dtags)
endforeach()

install(PROGRAMS ${bundled}/lib/libdw.so.1 ${bundled}/lib/libelf.so.1 DESTINATION ${MPISAMPLE_PRIVATE_LIBDIR})
install(DIRECTORY ${bundled}/licenses DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES ${CMAKE_CURRENT_LIST_DIR}/licenses.md DESTINATION ${CMAKE_INSTALL_DOCDIR}/licenses RENAME README.md)
install(PROGRAMS ${CMAKE_CURRENT_LIST_DIR}/dependencies DESTINATION ${CMAKE_INSTALL_DOCDIR}/licenses)

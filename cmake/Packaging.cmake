# What `cmake --install` adds to the programs and libraries, and the packages that `cpack` makes of it all.
# The commands find their libraries from their own place, so an installation can be moved as a whole.

set(commands mpisample mpisample-collapse mpisample-report)

foreach(command ${commands})
    # Dependencies from a module system or a home folder must still be found once the command is installed.
    if(TARGET ${command})
        set_target_properties(${command} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    endif()

    configure_file(docs/man/${command}.1 man/${command}.1 @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/man/${command}.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

    # bash-completion looks for a file with the command's name, also under the prefix in which it finds the command.
    install(FILES packaging/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
            RENAME ${command})
endforeach()

install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR} OPTIONAL)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN man EXCLUDE)

set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
if(DPKG_SHLIBDEPS)
    list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_FILE_NAME mpisample-${PROJECT_VERSION}-native-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "mpisample maintainers" CACHE STRING "The Maintainer field of the Debian package")
set(CPACK_PACKAGE_DESCRIPTION
    "Records whole call stacks on every rank, without root and without rebuilding the
program, and turns them into flame graphs and reports on where the time went.")
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# In that order: names from a debuginfod server, names inside libc, and flamegraph.pl.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libdebuginfod1, libc6-dbg, libdevel-nytprof-perl")

include(CPack)

# What is installed besides the program, the plugins and their kit.
option(P2P_PERF_TO_PROFILE "Also install the name perf_to_profile, which pprof runs on recordings" OFF)

install(FILES packaging/perf2pprof.1 packaging/perf2pprof-step.1
	DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES packaging/completion.bash RENAME perf2pprof
	DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES packaging/completion.zsh RENAME _perf2pprof
	DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
# The manual links to these, so they keep their places beside it.
install(FILES README.md CONTRIBUTING.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES tests/programs/app.c DESTINATION ${CMAKE_INSTALL_DOCDIR}/tests/programs)

# Another program has this name, so it is left out unless the option or the component asks for it.
if(NOT P2P_PERF_TO_PROFILE)
	set(on_request_only EXCLUDE_FROM_ALL)
endif()
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/packaging)
file(CREATE_LINK perf2pprof ${PROJECT_BINARY_DIR}/packaging/perf_to_profile SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/packaging/perf_to_profile TYPE BIN
	COMPONENT perf_to_profile ${on_request_only})

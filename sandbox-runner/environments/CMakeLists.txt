embed(installer_script ${CMAKE_CURRENT_SOURCE_DIR}/installer.py installer.py)

sallyport_library(runner_environments catalogue.cpp installer_script.cpp requirements.cpp)
target_link_libraries(runner_environments PUBLIC runner_files runner_jail)

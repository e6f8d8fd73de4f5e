embed(inspector_script ${CMAKE_CURRENT_SOURCE_DIR}/inspector.py inspector.py)
embed(tables_script ${CMAKE_CURRENT_SOURCE_DIR}/tables.py tables.py)

sallyport_library(runner_release inspection.cpp inspector_script.cpp page.cpp tables_script.cpp)
target_link_libraries(runner_release PUBLIC runner_jobs PRIVATE Boost::json)

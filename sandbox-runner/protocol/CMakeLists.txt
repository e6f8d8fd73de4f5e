# Only headers, since init links none of our libraries.
add_library(runner_protocol INTERFACE)
sallyport_expose(runner_protocol ${CMAKE_CURRENT_SOURCE_DIR})

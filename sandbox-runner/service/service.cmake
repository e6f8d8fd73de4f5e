# The job service, which stands on the jail.
find_package(SQLite3 REQUIRED)

foreach(script environments/installer jobs/launcher release/inspector release/tables)
  cmake_path(GET script FILENAME name)
  embed(${name}_script ${CMAKE_CURRENT_SOURCE_DIR}/${script}.py ${script}.py)
endforeach()

add_library(sallyport_jobs STATIC
  api/http.cpp
  api/metrics.cpp
  api/serve.cpp
  api/workers.cpp
  environments/catalogue.cpp
  files/durable.cpp
  jobs/admission.cpp
  jobs/database.cpp
  jobs/host.cpp
  jobs/lifecycle.cpp
  jobs/records.cpp
  jobs/store.cpp
  release/inspection.cpp
  release/page.cpp
  service/service_file.cpp
  inspector_script.cpp
  installer_script.cpp
  launcher_script.cpp
  tables_script.cpp)
foreach(folder api environments files jobs release service)
  sallyport_expose(sallyport_jobs ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
endforeach()
target_link_libraries(sallyport_jobs PUBLIC runner_qualify PRIVATE Boost::json SQLite::SQLite3)

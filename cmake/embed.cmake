# embed(NAME FILE DEPENDENCY) makes NAME.cpp, which defines sallyport::runner::embedded::NAME() as FILE's bytes.
function(embed name file dependency)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embed_file.cmake)
  add_custom_command(OUTPUT ${name}.cpp DEPENDS ${dependency} ${script} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DINPUT=${file} -DOUTPUT=${name}.cpp -DNAME=${name} -P ${script})
endfunction()

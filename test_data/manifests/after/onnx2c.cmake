function(ONNX_backend_node_test name)
  local_node_test(${name})
endfunction()
ONNX_backend_node_test(cast_a)
ONNX_backend_node_test_with_accuracy(cos 0.005)
# Needs a pivot
#ONNX_backend_node_test(det)
ONNX_backend_node_test_singlefile(abs) # sign

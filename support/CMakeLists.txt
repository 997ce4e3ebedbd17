assay_layer(support)
target_link_libraries(support PUBLIC absl::statusor absl::strings PRIVATE OpenSSL::Crypto re2::re2)

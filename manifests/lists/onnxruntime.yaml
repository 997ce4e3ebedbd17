format: 1
entries:
  - opsets: [">=27"]
    status: unsupported
    reason: "CausalConvWithState: No Op registered for CausalConvWithState with domain_version of 27"
  - types: [float4_e2m1fn]
    status: unsupported
    reason: "Could not find an implementation for Cast(25)"
  - ops: [ai.onnx.preview.FlexAttention]
    status: unsupported
    reason: "ai.onnx.preview:FlexAttention(-1) is not a registered function/op"
  - ops: [ImageDecoder]
    status: unsupported
    reason: "Could not find an implementation for ImageDecoder(20)"
  - ops: [AveragePool]
    opsets: [6]
    status: unsupported
    reason: "Could not find an implementation for AveragePool(1)"
  - ops: [Add]
    opsets: [6]
    status: unsupported
    reason: "Could not find an implementation for Add(6)"
  - ops: [PRelu]
    opsets: [6]
    status: unsupported
    reason: "Could not find an implementation for PRelu(6)"
  - ops: [BatchNormalization]
    opsets: [6]
    status: unsupported
    reason: "Could not find an implementation for BatchNormalization(6)"
  - types: [float8_e8m0fnu]
    status: unsupported
    reason: "MLDataType for: tensor(float8e8m0) is not currently registered or supported"
  - ops: [Bernoulli]
    status: unsupported
    reason: "Could not find an implementation for RandomUniformLike(22)"
  - ops: [Gemm]
    opsets: [6]
    status: unsupported
    reason: "Could not find an implementation for Gemm(6)"
  - ops: [Mul]
    opsets: [6]
    status: unsupported
    reason: "Could not find an implementation for Mul(6)"
  - ops: [RandomUniformLike]
    status: unsupported
    reason: "Could not find an implementation for RandomUniformLike(22)"
  - ops: [RoiAlign]
    status: unsupported
    reason: "Could not find an implementation for RoiAlign(22)"
  - ops: [ai.onnx.preview.training.Momentum]
    status: unsupported
    reason: "ai.onnx.preview.training:Momentum(-1) is not a registered function/op"
  - ops: [BitShift]
    types: [uint16]
    status: unsupported
    reason: "Could not find an implementation for BitShift(11)"
  - ops: [Where]
    types: [int8]
    status: unsupported
    reason: "Could not find an implementation for Where(9)"
  - ops: [ai.onnx.preview.training.Adagrad]
    status: unsupported
    reason: "ai.onnx.preview.training:Adagrad(-1) is not a registered function/op"
  - ops: [ai.onnx.preview.training.Adam]
    status: unsupported
    reason: "ai.onnx.preview.training:Adam(-1) is not a registered function/op"
  - ops: [ai.onnx.preview.training.Gradient]
    status: unsupported
    reason: "ai.onnx.preview.training:Gradient(-1) is not a registered function/op"
  - tests:
      - test_training_dropout
      - test_training_dropout_default
      - test_training_dropout_default_mask
      - test_training_dropout_mask
    status: disabled
    reason: its outputs are random draws
    expect: [mismatch]
  - tests:
      - test_dft_inverse
      - test_dft_inverse_opset19
    status: disabled
    reason: "its stored data disagrees with the reference: output 0 'y': 10 of 200 elements differ; the worst is at [0, 5, 0, 1]: got 0, expected 1.90734866e-07 (877448397 ULP)"
    expect: [mismatch]
  - tests:
      - test_attention_4d_softcap_neginf_mask
      - test_attention_4d_softcap_neginf_mask_poison
      - test_attention_4d_with_qk_matmul_softcap
      - test_maxunpool_export_with_output_shape
      - test_resize_downsample_scales_cubic_align_corners
      - test_resize_downsample_scales_linear_align_corners
    status: disabled
    reason: "as in test_attention_4d_softcap_neginf_mask: output 0 'Y': 32 of 32 elements differ; the worst is at [0, 0, 2, 2]: got 0.260689586, expected 0.215756804 (2656705 ULP)"
    expect: [mismatch]
  - tests: [test_attention_3d_with_past_and_present_qk_matmul_softcap]
    status: disabled
    reason: "output 0 'Y': 183 of 192 elements differ; the worst is at [1, 3, 19]: got 0.247715279, expected 0.235782072 (800824 ULP)"
    expect: [mismatch]
  - tests:
      - test_dft_irfft
      - test_dft_irfft_opset19
    status: disabled
    reason: "output 0 'y': the shape is [1, 4, 10, 2], expected [1, 10, 10, 1]"
    expect: [mismatch]
  - tests:
      - test_attention_4d_with_past_and_present_qk_matmul_bias_3d_mask_causal
      - test_attention_4d_with_past_and_present_qk_matmul_bias_4d_mask_causal
      - test_dft
      - test_dft_axis
      - test_dft_axis_opset19
      - test_dft_opset19
      - test_dft_rfft
      - test_dft_rfft_opset19
      - test_stft
      - test_stft_with_window
    status: disabled
    reason: the difference is rounding-sized
    expect: [mismatch]
  - tests:
      - test_gru_batchwise
      - test_lstm_batchwise
      - test_simple_rnn_batchwise
    status: unsupported
    reason: batch-first layout is not supported
    expect: [refused]
  - tests: [test_bitcast_bool_to_uint8]
    status: unsupported
    reason: "Could not find an implementation for BitCast(26)"
    expect: [refused]
  - tests:
      - test_max_int16
      - test_max_uint16
    status: unsupported
    reason: "Could not find an implementation for Max(13)"
    expect: [refused]
  - tests:
      - test_min_int16
      - test_min_uint16
    status: unsupported
    reason: "Could not find an implementation for Min(13)"
    expect: [refused]
  - tests:
      - test_operator_pow
      - test_pow_types_float32_uint32
      - test_pow_types_float32_uint64
    status: unsupported
    reason: "Could not find an implementation for Pow(1)"
    expect: [refused]
  - tests: [test_top_k_uint64]
    status: unsupported
    reason: "Could not find an implementation for TopK(24)"
    expect: [refused]
  - tests: [test_convinteger_with_padding]
    status: unsupported
    reason: per-channel zero points are not supported
    expect: [refused]
  - tests:
      - test_strnorm_model_monday_empty_output
      - test_strnorm_model_monday_insensintive_upper_twodim
      - test_strnormalizer_export_monday_insensintive_upper_twodim
    status: disabled
    reason: it needs the en_US.UTF-8 locale, which a machine may lack
    expect: [error]
  - tests: [test_attention_4d_diff_heads_mask4d_padded_kv]
    status: disabled
    reason: it rejects a mask that is shorter than the keys
    expect: [error]
  - tests:
      - test_strnorm_model_monday_casesensintive_lower
      - test_strnorm_model_monday_casesensintive_nochangecase
      - test_strnorm_model_monday_casesensintive_upper
      - test_strnormalizer_export_monday_casesensintive_lower
      - test_strnormalizer_export_monday_casesensintive_nochangecase
      - test_strnormalizer_export_monday_casesensintive_upper
      - test_strnormalizer_export_monday_empty_output
    status: disabled
    reason: "StringNormalizer: Failed to construct locale with name:en_US.UTF-8:locale::facet::_S_create_c_locale name not valid:Please, install necessary language-pack-XX and configure locales"
    expect: [error]

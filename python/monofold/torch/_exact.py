"""PyTorch's operators that strict mode lets through, since they have one right answer.

tests/python/test_torch_strict.py compares their samples on the CPU and a GPU. Views, and any
operator on integers alone, pass too.
"""

# They move, choose or compare elements, or their one rounding is that of IEEE 754.
EXACT = """
_amp_foreach_non_finite_check_and_unscale _amp_update_scale _assert_async _chunk_cat
_local_scalar_dense _nested_tensor_from_mask_left_aligned _unsafe_index all any argmax argmin
bucketize cat ceil complex conj_physical copysign count_nonzero empty empty_strided eq equal eye
fill flip floor frac frexp gather ge gt im2col index index_fill index_select is_set_to isin isnan
isneginf isposinf le logical_and logical_not logical_or logical_xor lt masked_fill masked_scatter
masked_select nan_to_num narrow_copy ne nonzero nonzero_static pixel_shuffle pixel_unshuffle
record_stream resize roll round searchsorted set signbit split_with_sizes_copy take tril triu trunc
where zero
"""

# So do these, but that devices differ in which of two zeros they choose. They get +0.
CHOOSING = """
_unique2 amax amin aminmax clamp clamp_max clamp_min fmax fmin hardtanh max max_pool2d_with_indices
maximum min minimum relu sgn sign unique_consecutive
"""

# Even among integers, their ties go another way on each device.
UNORDERED = "kthvalue median mode nanmedian"

# PyTorch's decompositions bring these down to operators that pass or are replaced.
DECOMPOSED = """
_prelu_kernel _prelu_kernel_backward addr binary_cross_entropy binary_cross_entropy_backward col2im
elu elu_backward glu glu_backward hardsigmoid hardsigmoid_backward hardswish hardswish_backward
hardtanh_backward huber_loss huber_loss_backward leaky_relu leaky_relu_backward linalg_cross
log_sigmoid_backward log_sigmoid_forward logaddexp logit logit_backward mish mish_backward mse_loss
mse_loss_backward nll_loss2d_backward nll_loss2d_forward nll_loss_backward nll_loss_forward rsub
sigmoid_backward smooth_l1_loss smooth_l1_loss_backward softplus_backward tanh_backward threshold
threshold_backward unfold_backward xlogy
"""

# The same, before autograd, since their own backward passes scatter.
DECOMPOSED_EARLY = """
_adaptive_avg_pool2d _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d
reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d
replication_pad3d upsample_bicubic2d upsample_bilinear2d upsample_linear1d upsample_nearest1d
upsample_nearest2d upsample_nearest3d upsample_trilinear3d
"""

# PyTorch composes these of other operators, as it does copies of views and the `_foreach` forms.
COMPOSED = """
_assert_scalar _assert_tensor_metadata _batch_norm_no_update _conj_physical _euclidean_dist
_has_same_storage_numel _is_all_true _is_any_true _lazy_clone _native_batch_norm_legit_no_training
_new_zeros_with_same_feature_meta _pack_padded_sequence _pin_memory _print _reshape_copy
_resize_output _safe_softmax _to_copy _trilinear _unsafe_index_put _unsafe_masked_index _unsafe_view
affine_grid_generator allclose as_strided as_strided_scatter binary_cross_entropy_with_logits
bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor block_diag celu clone
constant_pad_nd copy deg2rad dense_dim detach diag_embed diagonal_backward diagonal_scatter
embedding empty_like full full_like index_put is_pinned is_same_size isinf ldexp lift linear
masked_scatter_backward new_empty new_empty_strided new_full new_ones new_zeros ones ones_like
rad2deg repeat resize_as rot90 scalar_tensor select_backward select_scatter slice_backward
soft_margin_loss soft_margin_loss_backward sparse_dim split_copy squeeze stack sym_constrain_range
sym_constrain_range_for_size t transpose unbind_copy unsafe_split unsafe_split_with_sizes unsqueeze
zeros zeros_like
"""

# These pass for composed, but compute by themselves.
OPAQUE = ("fbgemm_", "quantized_", "_wrapped_", "_saturate_weight", "_sobol_engine")

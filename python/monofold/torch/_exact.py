"""PyTorch's operators that strict mode lets through, since they have one right answer.

tests/python/test_torch_strict.py compares their samples on the CPU and a GPU. Views, and any
operator on integers alone, pass too.
"""

# They move, choose or compare elements, or their one rounding is that of IEEE 754.
EXACT = """
_assert_async _chunk_cat _local_scalar_dense _unique2 _unsafe_index abs all any argmax argmin
bucketize cat ceil complex conj_physical copysign count_nonzero empty empty_strided eq equal eye
fill flip floor fmod frac frexp gather ge gt hardtanh_backward im2col index index_fill index_select
is_set_to isin isnan isneginf isposinf le logical_and logical_not logical_or logical_xor lt
masked_fill masked_scatter masked_select nan_to_num narrow_copy ne neg nonzero nonzero_static
pixel_shuffle pixel_unshuffle reciprocal record_stream reflection_pad1d reflection_pad2d remainder
replication_pad1d replication_pad2d resize roll round searchsorted set signbit split_with_sizes_copy
take threshold threshold_backward tril triu trunc unique_consecutive where zero
"""

# So do these, but that devices differ in which of two zeros they choose. They get +0.
CHOOSING = """
amax amin aminmax clamp clamp_max clamp_min fmax fmin hardtanh max max_pool2d_with_indices maximum
min minimum relu sgn sign
"""

# Even among integers, their ties go another way on each device.
UNORDERED = "kthvalue median mode nanmedian"

# PyTorch's decompositions bring these down to operators that pass or are replaced.
DECOMPOSED = """
_prelu_kernel _prelu_kernel_backward addr binary_cross_entropy binary_cross_entropy_backward col2im
elu elu_backward glu glu_backward hardsigmoid hardsigmoid_backward hardswish hardswish_backward
huber_loss huber_loss_backward leaky_relu leaky_relu_backward log_sigmoid_backward
log_sigmoid_forward logaddexp logit logit_backward mish mish_backward mse_loss mse_loss_backward
nll_loss2d_backward nll_loss2d_forward nll_loss_backward nll_loss_forward reflection_pad1d_backward
reflection_pad2d_backward rsub sigmoid_backward smooth_l1_loss smooth_l1_loss_backward
softplus_backward tanh_backward unfold_backward upsample_nearest1d upsample_nearest2d
upsample_nearest2d_backward xlogy
"""

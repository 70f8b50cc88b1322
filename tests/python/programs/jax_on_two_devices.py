"""Traced calls on an array that is sharded over two devices."""

import jax
import monofold as mf
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from support import definition, inputs, scans
from support.checks import assert_same_bits

x = inputs.values((6, 100))
by_rows = PartitionSpec("rows")
of_var = jax.grad(mf.var)(x)


def scan_own_rows(rows):
    result = mf.cumsum(rows, 1)
    assert jax.typeof(result) == jax.typeof(rows), "the result differs between devices"
    return result


for kind in (AxisType.Auto, AxisType.Explicit):
    mesh = jax.make_mesh((2,), ("rows",), axis_types=(kind,))
    sharded = jax.device_put(x, NamedSharding(mesh, by_rows))
    with jax.set_mesh(mesh):
        assert_same_bits(jax.jit(mf.sum)(sharded), definition.sum(x))
        assert_same_bits(jax.jit(jax.vmap(mf.cumsum))(sharded), scans.cumsum(x, 1))
        each = jax.shard_map(scan_own_rows, in_specs=by_rows, out_specs=by_rows)
        assert_same_bits(jax.jit(each)(sharded), scans.cumsum(x, 1))
        assert_same_bits(each(sharded), scans.cumsum(x, 1))
        assert_same_bits(jax.jit(jax.grad(mf.var))(sharded), of_var)
        products = jax.shard_map(mf.vecdot, in_specs=(by_rows, PartitionSpec()), out_specs=by_rows)
        of_shared = jax.jit(jax.grad(lambda w, x, f=products: mf.sum(f(x, w))))(x[0], sharded)
        assert_same_bits(of_shared, definition.sum(x[:3], axis=0) + definition.sum(x[3:], axis=0))
print("ok")

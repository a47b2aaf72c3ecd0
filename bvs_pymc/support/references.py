"""Named tuples that compiled code passes by reference.

numba passes a tuple by value, as every word of every array in it: several hundred arguments for a
sampler's state, at each call. Most of the code to compile would only pack and unpack them. Here a
tuple that comes from Python is laid out once, and a field is read where it is needed.
"""

import zlib
from typing import Any

from llvmlite import ir
from llvmlite.binding import create_target_data
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)


def by_reference[T: type](cls: T) -> T:
    """Mark a named tuple. Of one that comes from Python, a kernel may only read fields by name."""
    typeof_impl.register(cls, _type_of)
    return cls


class _Reference(types.Type):
    """The address of a named tuple, which lasts as long as the call from Python."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"{target.instance_class.__name__}_{zlib.crc32(target.name.encode()):x}")

    @property
    def key(self) -> Any:
        return self.target

    def field(self, name: str) -> Any:
        """A field's type. A marked tuple inside this one is a reference too."""
        kind = self.target[self.target.fields.index(name)]
        is_marked = typeof_impl.dispatch(getattr(kind, "instance_class", object)) is _type_of
        return _Reference(kind) if is_marked else kind


def _type_of(value: Any, context: Any) -> _Reference:
    kinds = [typeof_impl(field, context) for field in value]
    inline = [kind.target if isinstance(kind, _Reference) else kind for kind in kinds]
    return _Reference(types.NamedTuple(inline, type(value)))


@register_model(_Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Reference) -> None:
        super().__init__(manager, kind, manager[kind.target].get_value_type().as_pointer())

    def from_argument(self, builder: Any, value: Any) -> Any:
        """Promise LLVM that the fields never change, so that it reads them outside of loops."""
        if isinstance(value, ir.Argument):
            layout = create_target_data(builder.module.data_layout)
            value.attributes.dereferenceable = self.be_type.pointee.get_abi_size(layout)
            value.attributes.align = 8
            set.update(value.attributes, {"noalias", "readonly"})  # Its own `add` lacks the second.
        return value


@unbox(_Reference)
def _unbox(kind: _Reference, value: Any, unboxer: Any) -> Any:
    native = unboxer.unbox(kind.target, value)
    address = cgutils.alloca_once_value(unboxer.builder, native.value)

    def release() -> None:
        if native.cleanup is not None:
            native.cleanup()
        if unboxer.context.enable_nrt:
            unboxer.context.nrt.decref(unboxer.builder, kind.target, native.value)

    return NativeValue(address, native.is_error, release)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, kind: _Reference, name: str) -> Any:
        return kind.field(name) if name in kind.target.fields else None


@lower_getattr_generic(_Reference)
def _read(context: Any, builder: Any, kind: _Reference, address: Any, name: str) -> Any:
    field = cgutils.gep_inbounds(builder, address, 0, kind.target.fields.index(name))
    if isinstance(kind.field(name), _Reference):
        return field
    return impl_ret_borrowed(context, builder, kind.field(name), builder.load(field))

"""Making machine code once for a whole sampler. This rests on private parts of numba.

numba optimises and assembles every function with a copy of all that it calls, so a leaf is paid for
again at each level above it. Here that is done only for the function that Python calls.
"""

import operator
from collections.abc import Callable
from graphlib import TopologicalSorter
from types import SimpleNamespace
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import find_const, guard
from numba.core.untyped_passes import InlineInlinables


class _Library(JITCodeLibrary):
    """LLVM code whose functions are not optimised one by one."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _LinkOnlyLibrary(_Library):
    """LLVM code that is only ever linked into a caller, so is neither optimised nor assembled."""

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda name, environment: None)

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        module = JITCodeLibrary._get_module_for_linking(self).clone()
        own = {function.name for function in module.functions if not function.is_declaration}
        return _link_callees(self, module, own)


class _EntryLibrary(_Library):
    """The code that Python calls."""

    def finalize(self) -> None:
        _link_callees(self, self._final_module, set())
        self._linking_libraries.clear()
        super().finalize()

    def _optimize_final_module(self) -> None:
        """Unlike numba, tidy before inlining, when there is least code, and unroll no loops.

        Unrolling adds a third to the code, and no speed. The counting of references has to be
        pruned first, since it keeps a loop that reads a tuple's array from vectorising.
        """
        options = llvm.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization, options.slp_vectorization = True, False
        options.loop_unrolling = False
        first, second = (llvm.create_pass_builder(self._codegen._tm, options) for _ in range(2))
        tidying, optimising = llvm.create_new_module_pass_manager(), second.getModulePassManager()
        tidying.add_sroa_pass()
        tidying.add_simplify_cfg_pass()
        tidying.add_instruction_combine_pass()
        for passes, builder in ((tidying, first), (optimising, second)):
            passes.add_refprune_pass()
            passes.run(self._final_module, builder)


def _link_callees(library: Any, module: Any, public: set[str]) -> Any:
    """The callees become private, so that LLVM drops their unused arguments and branches."""
    for needed in _callees_in_order(library):
        module.link_in(JITCodeLibrary._get_module_for_linking(needed), preserve=True)
    for function in module.functions:
        if function.linkage.name == "linkonce_odr" and function.name not in public:
            function.linkage = "internal"
    return module


def _callees_in_order(library: Any) -> list[Any]:
    """All that it needs, callers first: the linker drops a function that nothing calls yet."""
    needs, waiting = {}, [library]
    while waiting:
        if (caller := waiting.pop()) not in needs:
            is_linked = caller is not library and not isinstance(caller, _LinkOnlyLibrary)
            needs[caller] = [] if is_linked else caller._linking_libraries
            waiting += needs[caller]
    return list(TopologicalSorter(needs).static_order())[-2::-1]


@register_pass(mutates_CFG=False, analysis_only=False)
class _SquareByProduct(FunctionPass):
    """numba makes a loop of ``x ** 2``, and a loop around that cannot be vectorised."""

    _name = "square_by_product"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for each in block.find_exprs("binop"):
                power = each.fn is operator.pow and guard(find_const, state.func_ir, each.rhs)
                if isinstance(power, int) and power == 2:
                    each.fn, each.rhs = operator.mul, each.lhs
        return True


class EntryCompiler(Compiler):
    """The pipeline for a function that Python calls."""

    library_type: Any = _EntryLibrary

    def define_pipelines(self) -> Any:
        state = self.state
        state.library = self.library_type(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        [pipeline] = super().define_pipelines()
        pipeline.add_pass_after(_SquareByProduct, InlineInlinables)
        pipeline.finalize()
        return [pipeline]


class _LinkOnlyCompiler(EntryCompiler):
    library_type = _LinkOnlyLibrary


def callee(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that only compiled code calls."""
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    dispatcher = numba.njit(pipeline_class=_LinkOnlyCompiler, **options)(function)
    # For a constant argument, numba would compile the function once more.
    resolve, general = dispatcher.get_call_template, numba.types.unliteral
    dispatcher.get_call_template = lambda kinds, named: resolve(tuple(map(general, kinds)), named)
    return dispatcher

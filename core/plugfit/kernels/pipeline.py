"""numba's compiler, told not to unroll loops of unknown length.

Most loops here run over a few parameters. Unrolled, they spend as long on finding their remainder
as on their work. Long loops still get vector instructions.
"""

from typing import Any

from llvmlite import ir
from numba.core import compiler, lowering, typed_passes
from numba.core.compiler_machinery import register_pass


class _Lower(lowering.Lower):  # type: ignore[misc]
    def post_lower(self) -> None:
        super().post_lower()
        hint = self.module.add_metadata(["llvm.loop.unroll.runtime.disable"])
        loop = ir.MDValue(self.module, [], name=str(len(self.module.metadata)))
        loop.operands = (loop, hint)  # LLVM wants a loop's hints to begin with themselves
        for block in self.function.blocks:
            if isinstance(block.terminator, ir.Branch | ir.ConditionalBranch):
                block.terminator.set_metadata("llvm.loop", loop)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "plugfit_lowering"
    lowering_class = _Lower


class Compiler(compiler.CompilerBase):  # type: ignore[misc]
    """For numba's option `pipeline_class`."""

    def define_pipelines(self) -> list[Any]:
        """The usual passes, with that one change."""
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]

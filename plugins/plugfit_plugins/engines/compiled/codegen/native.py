"""Compile a function for a processor, and load it. Nothing goes to disk, so nothing is stale."""

from llvmlite import binding as llvm
from llvmlite import ir

from ...vectors import INTEGER, Processor

_NAME = "generated"  # of a module's one function
# LLVM's instruction selection and register allocation. Its passes over the IR gain nothing here.
_OPTIMISATION = 2


def new_function(processor: Processor, argument_count: int) -> ir.Function:
    """An empty one in a module of its own. It takes integers, and returns one."""
    module = ir.Module()
    module.triple = processor.triple
    function = ir.Function(module, ir.FunctionType(INTEGER, [INTEGER] * argument_count), _NAME)
    function.attributes.add("nounwind")
    return function


def _target_machine(processor: Processor) -> llvm.TargetMachine:
    target = llvm.Target.from_triple(processor.triple)
    return target.create_target_machine(processor.name, processor.features, _OPTIMISATION, jit=True)


def assembly(module: ir.Module, processor: Processor) -> str:
    """The machine code as text, for any processor that LLVM has been initialised for."""
    parsed = llvm.parse_assembly(str(module))
    parsed.verify()
    return str(_target_machine(processor).emit_assembly(parsed))


class MachineCode:
    """A module's function, which lies at `address` for as long as this object lives."""

    def __init__(self, module: ir.Module, processor: Processor) -> None:
        parsed = llvm.parse_assembly(str(module))
        self._engine = llvm.create_mcjit_compiler(parsed, _target_machine(processor))
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address(_NAME)

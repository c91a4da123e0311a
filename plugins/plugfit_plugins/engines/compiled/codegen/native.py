"""Compile a tape for a processor, and load it. Nothing goes to disk, so nothing can be stale."""

from llvmlite import binding as llvm

from plugfit.kernels import Ints

from ...lanes import host
from ...vectors import Processor
from . import generator

# LLVM's instruction selection and register allocation. Its passes over the IR gain nothing here.
_OPTIMISATION = 2


def _target_machine(processor: Processor) -> llvm.TargetMachine:
    target = llvm.Target.from_triple(processor.triple)
    return target.create_target_machine(processor.name, processor.features, _OPTIMISATION, jit=True)


def _parsed(tape: Ints, processor: Processor, bets: bool) -> llvm.ModuleRef:
    return llvm.parse_assembly(str(generator.module_for(tape, processor, bets)))


def assembly(tape: Ints, processor: Processor) -> str:
    """The machine code as text, for any processor that LLVM has been initialised for."""
    module = _parsed(tape, processor, bets=True)
    module.verify()
    return str(_target_machine(processor).emit_assembly(module))


class MachineCode:
    """A tape's function, which lies at `address` for as long as this object lives."""

    def __init__(self, tape: Ints, bets: bool) -> None:
        processor = host()
        module = _parsed(tape, processor, bets)
        self._engine = llvm.create_mcjit_compiler(module, _target_machine(processor))
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address(generator.NAME)

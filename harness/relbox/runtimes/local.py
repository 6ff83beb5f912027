"""The local runtime: a subprocess in the method's own locked environment, without isolation."""

from pathlib import Path

from relbox.core.errors import RelboxError
from relbox.core.settings import Settings
from relbox.packaging import code
from relbox.packaging.manifest import Flavour, built_in_methods, find_folder
from relbox.runtimes.base import Launch, Program
from relbox.runtimes.host import HostRuntime, Place


class LocalRuntime(HostRuntime):
    name = "local"

    def place(self, program: Program, launch: Launch, shared: Path, scratch: Path) -> Place:
        # Libraries make Unix sockets under TMPDIR, and the scratch folder's own path may be too long for those.
        short = self.sockets / scratch.name
        short.symlink_to(scratch.absolute())
        weights = {name: str(folder) for name, folder in launch.weights.items()}
        return Place(
            venv=program.target, code=str(program.code), shared=str(shared), temporary=str(short), weights=weights
        )


class BuiltInsOnly(LocalRuntime):
    """The local runtime when the user did not ask for it. It runs relbox's own methods, and nobody else's code."""

    def __init__(self, settings: Settings, reason: str) -> None:
        super().__init__(settings)
        self._reason = reason

    def resolve(self, method: str, flavour: Flavour) -> Program:
        if (folder := find_folder(method)) and not folder.built_in:
            raise self._refusal(method)
        return super().resolve(method, flavour)

    def adopt(self, title: str, folder: Path) -> Program:
        if title in built_in_methods():
            program = self.resolve(title, "cpu")
            assert program.code
            if code.kept_code(folder)[1] == code.kept_code(program.code)[1]:
                return program
        raise self._refusal(f"The saved code of {title}")

    def _refusal(self, what: str) -> RelboxError:
        return RelboxError(
            f"{what} is not built in, and nothing here can isolate it. {self._reason} Start Docker or, if you trust "
            "the code with your files, pass `--runtime local`."
        )

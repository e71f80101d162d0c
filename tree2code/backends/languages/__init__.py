"""The programming languages in which a model is written as if/else code. Each is a row of facts and a template."""

from dataclasses import dataclass

from tree2code.backends.languages.c import C
from tree2code.backends.languages.language import Language
from tree2code.backends.languages.python import PYTHON
from tree2code.backends.languages.size_limit import source_program
from tree2code.backends.languages.writer import SourceWriter
from tree2code.backends.options import Options
from tree2code.ir import Model


@dataclass(frozen=True)
class LanguageBackend:
    """The backend of any language."""

    language: Language

    def emit(self, model: Model, options: Options) -> str:
        """Return the model as one source that needs no other file."""
        return SourceWriter(self.language, source_program(model, options.outputs), options.name).standalone()

    def files(self, model: Model, options: Options) -> dict[str, str]:
        """Return the text of each file, by name."""
        return SourceWriter(self.language, source_program(model, options.outputs), options.name).files()


LANGUAGES = {"c": LanguageBackend(C), "python": LanguageBackend(PYTHON)}

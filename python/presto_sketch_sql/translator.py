"""Translates a file's statement for a server, and has the server check it."""

import sys
from dataclasses import dataclass

from . import web
from .files import Statement
from .query.statements import Translation, translate
from .refusal import Refusal
from .server import Server
from .target import Target


@dataclass
class Translator:
    target: Target
    server: Server | None

    def __call__(self, statement: Statement) -> Translation:
        """Raises a Refusal. Warns of what `--unproven` lets through."""
        translation = translate(statement.file.text, self.target, statement.start, statement.end)
        try:
            if self.server:
                # A placeholder is no date or number yet.
                self.server.check(translation.query, only_syntax=translation.context.has_placeholder)
        except web.ServerError as error:
            raise Refusal("a query that the server cannot run", str(error), statement.start) from None
        for refusal in translation.context.unproven.values():
            message = f"{refusal.subject} is not proven" + f": {refusal.cause}" * bool(refusal.cause)
            print(f"warning: {statement.pointing(refusal, message)}", file=sys.stderr)
        return translation

"""How a translation stops."""


class Refusal(ValueError):
    """`subject` is what was refused, in the user's words, and `start` is its offset in the text."""

    def __init__(self, subject: str, cause: str = "", start: int | None = None) -> None:
        super().__init__(f"{subject} is not translated" + (f": {cause}" if cause else ""))
        self.subject, self.cause, self.start = subject, cause, start


class Unfit(Exception):
    """A rule's reason to refuse. Its caller knows the construct's name and place."""

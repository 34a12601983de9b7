"""What reading says about a file is text, and some of it is marked as routine."""


class Routine(str):
    """A note for the record: it tells of a reading that went as usual, and changes no decision."""

    __slots__ = ()

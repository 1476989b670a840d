"""The order in which lines are chosen, lowest first."""


class Rank:
    SUMMARY = 0
    FAULT = 1
    PLACE = 2
    ESSENTIAL = 5
    """A line of a lower rank is quoted whatever the budget."""
    BELOW = 5
    ABOVE = 7
    ENDING = 7
    UNUSUAL = 8
    LAST_STEP = 8
    TROUBLE = 8
    ROUTINE = 10
    WARNING = 12

    # Added to a line's rank.
    PER_LINE_BELOW = 0.5
    PER_LINE_ABOVE = 1.5
    PER_ASIDE = 3
    """For source code and a library's frames, which can be looked up."""
    MANY_REPEATS = 6
    SAID_BEFORE = 8

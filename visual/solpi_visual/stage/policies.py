"""What the model is told about visual work."""

LOCAL_EDITS = """\
Correct a scene one fault at a time. Take the worst difference, change only the values that cause \
it, and look at the new render before going on. What already matches is finished: do not rebuild \
or tidy it. Undo an edit that made things worse."""

MAGNIFY_WHEN_UNSURE = """\
Decide from the whole frame and the compare figures when you can. If a detail is too small to \
judge, magnify it beside the reference instead of guessing. Every crop costs tokens, so take none \
of what is already plain."""

WAIT_FOR_RENDERS = """\
Run a render as one foreground command, with a timeout long enough for it to finish. Do not put it \
in the background and check on it: each check costs a request. Never judge an image that is still \
being written."""

WATCH = """\
Whenever {render} changes, its comparison with {reference} joins the last result, so you need not \
ask for it. You are done when that says `same`. Each pass leaves a line in the history: read those \
before you try a value again."""

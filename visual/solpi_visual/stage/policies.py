"""What the model is told about visual work."""

LOCAL_EDITS = """\
In a scene, change only what is wrong, and in one pass as many things as are clear. Leave what \
matches."""

MAGNIFY_WHEN_UNSURE = "Magnify only a detail that the whole frame and the findings leave unclear."

WAIT_FOR_RENDERS = """\
Run a render as one foreground command with a long enough timeout: each check on a background job \
costs a request."""

WATCH = """\
Whenever {render} changes, its comparison with {reference} joins the last result. You are done \
when that says `same`."""

SCENE = """\
{scene} is rendered to {render} and compared after every change, so do not render or measure it \
yourself. Use fit for wrong numbers, and edit only to add, remove or reshape things. You are done \
when the comparison says `same`."""

"""The pipeline inside another agent: a few lines of JavaScript, and one warm process of ours."""

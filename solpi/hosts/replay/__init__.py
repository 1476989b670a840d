"""Price a recorded session under a pipeline. Replies stay; only each request's context changes."""

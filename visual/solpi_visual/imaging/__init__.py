"""Pictures as files, frames of video and arrays; boxes on them, and drawing."""

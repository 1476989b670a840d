"""Web pages: render them in Chromium, and find the CSS values that make one match a picture."""

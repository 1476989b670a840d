"""Compare flat graphics, such as pages, charts and icons, with no map.

`by_element` runs the steps. `rows` matches the rows of the pictures, and `changed_pixels` finds
what still differs. `segments` takes each picture apart, `twins` pairs the parts, and `change` and
`unpaired` describe them. `followers`, `causes`, `gaps` and `ranking` make a few findings of that.
"""

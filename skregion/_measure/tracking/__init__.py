"""Follow objects through a film.

`film` holds the objects' places and looks, and `drift` takes out the stage's motion. Then two steps alternate:
`linking` goes through the frames and has `matching` choose the most probable links and divisions, and `behaviour`
learns from those how this film's objects move, change, divide and vanish.
"""

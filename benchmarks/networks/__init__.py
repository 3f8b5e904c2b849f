"""sinc on trained networks, beside testing, automata learning, boxes, enumeration and Z3."""

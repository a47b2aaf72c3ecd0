"""Prior specifications: small frozen objects, and the arrays that they resolve to."""

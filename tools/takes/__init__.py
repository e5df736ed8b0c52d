"""Finding and reading takes, whichever recorder wrote them."""

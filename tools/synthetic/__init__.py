"""A made-up subject: its physiology, its face and fingertip on film, and whole takes of it."""

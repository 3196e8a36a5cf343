"""The fast loops and bookkeeping that profiles and rules are built on."""

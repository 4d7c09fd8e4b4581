"""The application: a queue, a database and two interfaces over the `rdt` library."""

"""The linear maps that a projector offers, on which both the frameworks and `Projector` stand."""

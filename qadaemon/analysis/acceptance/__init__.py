"""The acceptance test of a new reconstruction: BEFORE against AFTER."""

"""The commonsense relations of ATOMIC (Sap et al., 2019)."""

# What COSMIC reads: the speaker's intent, effect and reaction, then the effect on the listeners and their reaction.
RELATIONS = ("xIntent", "xEffect", "xReact", "oEffect", "oReact")
ATOMIC_RELATIONS = (*RELATIONS, "xAttr", "xNeed", "xWant", "oWant")

"""How a mask is computed: densely, sparsely, and the choice between the two."""

"""Policy graph improvement: a forward pass and a backward pass over a layered policy."""

"""All that opens stored files of older formats. Each module is loaded only when one is met."""

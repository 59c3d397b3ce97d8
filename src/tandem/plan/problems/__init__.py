"""Problems that are known by their simulator."""

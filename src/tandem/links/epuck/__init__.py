"""The e-puck's two protocols: Wi-Fi on the e-puck2, and "advanced sercom" on both versions."""

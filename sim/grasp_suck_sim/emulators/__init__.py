"""The real devices, emulated over their real transports. No code is shared with the drivers."""

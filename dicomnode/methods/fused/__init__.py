"""The default method: one network that finds every tooth and implant, then looks at each."""

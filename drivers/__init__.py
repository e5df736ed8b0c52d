"""The oximeter, the breathing belt and the cuff: decoders, ports and simulators."""

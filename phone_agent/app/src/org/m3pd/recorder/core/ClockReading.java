package org.m3pd.recorder.core;

/** The phone's three clocks at one moment. */
final class ClockReading {
    final long bootNs;
    final long monotonicNs;
    final long wallMs;
    private final long spreadNs;

    private ClockReading(Device device) {
        long beforeNs = device.bootNs();
        monotonicNs = device.monotonicNs();
        spreadNs = device.bootNs() - beforeNs;
        bootNs = beforeNs + spreadNs / 2;
        wallMs = device.wallMs();
    }

    /** The tightest of three, since a thread can lose the processor between two clocks. */
    static ClockReading take(Device device) {
        ClockReading best = new ClockReading(device);
        for (int i = 0; i < 2; i++) {
            ClockReading next = new ClockReading(device);
            if (next.spreadNs < best.spreadNs) best = next;
        }
        return best;
    }
}

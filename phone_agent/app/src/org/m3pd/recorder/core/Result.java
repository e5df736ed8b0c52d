package org.m3pd.recorder.core;

/** What a camera reported about one exposure. Null is unknown; the states are Camera2's numbers. */
public final class Result {
    private static final Integer CONVERGED = 2;
    private static final Integer LOCKED = 3;
    private static final Integer FLASH_REQUIRED = 4;
    private static final Integer FLASH_FIRED = 3;

    public long frameNumber;
    public Long sensorNs;
    public Long exposureNs;
    public Long skewNs;
    public Integer iso;
    public Integer aeState;
    public Integer awbState;
    public Integer flashState;

    /** A lock that is left over from the last recording does not count. */
    boolean settled() {
        return sensorNs != null
                && (aeState == null || CONVERGED.equals(aeState) || FLASH_REQUIRED.equals(aeState))
                && (awbState == null || CONVERGED.equals(awbState));
    }

    boolean locked() {
        return LOCKED.equals(aeState) && (awbState == null || LOCKED.equals(awbState));
    }

    boolean torchOn() {
        return FLASH_FIRED.equals(flashState);
    }

    Object[] row() {
        return new Object[] {
            frameNumber, sensorNs, exposureNs, skewNs, iso, aeState, awbState, flashState
        };
    }
}

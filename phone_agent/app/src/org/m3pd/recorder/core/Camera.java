package org.m3pd.recorder.core;

public enum Camera {
    FRONT("front"),
    BACK("back");

    /** In messages and file names. */
    public final String word;

    Camera(String word) {
        this.word = word;
    }

    static Camera named(String word) throws Refusal {
        for (Camera camera : values()) {
            if (camera.word.equals(word)) return camera;
        }
        throw new Refusal("bad_request", "no camera " + word);
    }
}

package org.m3pd.recorder.core;

import java.util.concurrent.atomic.AtomicReference;
import org.json.JSONException;
import org.json.JSONObject;

/** One opening of both cameras. Late callbacks from closed cameras end here and harm nothing. */
public final class Capture {
    private final Feed front;
    private final Feed back;
    private final AtomicReference<Refusal> failure = new AtomicReference<>();

    Capture(Device device) {
        front = new Feed(Camera.FRONT, device);
        back = new Feed(Camera.BACK, device);
    }

    public Feed feed(Camera camera) {
        return camera == Camera.FRONT ? front : back;
    }

    /** The first failure is the cause of the others, so it is the one that is kept. */
    public void fail(String code, String detail) {
        failure.compareAndSet(null, new Refusal(code, detail));
    }

    Refusal failure() {
        return failure.get();
    }

    /** A camera that has sent no frame for that long, or null. */
    Camera silentFor(long ns) {
        for (Camera camera : Camera.values()) {
            if (!feed(camera).hadFrameWithin(ns)) return camera;
        }
        return null;
    }

    /** Exposure that settled before the torch lit would be far too long. */
    boolean settled() {
        Result finger = back.latestResult();
        return front.latestResult().settled() && finger.settled() && finger.torchOn();
    }

    boolean locked() {
        return front.latestResult().locked() && back.latestResult().locked();
    }

    void writeTo(RecordingFiles files) {
        front.writeTo(files);
        back.writeTo(files);
    }

    boolean isWriting() {
        return front.isWriting() && back.isWriting();
    }

    void stopWriting() {
        front.stopWriting();
        back.stopWriting();
    }

    JSONObject description() throws JSONException {
        return byCamera(front.description(), back.description());
    }

    JSONObject status() throws JSONException {
        return byCamera(front.status(), back.status());
    }

    private static JSONObject byCamera(JSONObject front, JSONObject back) throws JSONException {
        return new JSONObject().put(Camera.FRONT.word, front).put(Camera.BACK.word, back);
    }
}

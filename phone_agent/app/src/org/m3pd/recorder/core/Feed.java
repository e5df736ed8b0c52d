package org.m3pd.recorder.core;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import org.json.JSONException;
import org.json.JSONObject;

/**
 * One camera's output. Its encoder runs for as long as the camera does, so the frame rate is known
 * before a recording and nothing has to be reconfigured to start one.
 */
public final class Feed {
    private static final long FPS_WINDOW_US = 2_000_000;
    // A frame leaves the encoder some time after its result arrived.
    private static final int RESULTS_KEPT = 15;

    private final Camera camera;
    private final Device device;
    private final ByteArrayOutputStream codecConfig = new ByteArrayOutputStream();
    private final ArrayDeque<Long> recentPtsUs = new ArrayDeque<>();
    private final ArrayDeque<Result> recentResults = new ArrayDeque<>();
    private Result latest = new Result();
    private JSONObject description;
    private long lastFrameAtNs;
    private RecordingFiles files;
    private long framesWritten;

    Feed(Camera camera, Device device) {
        this.camera = camera;
        this.device = device;
    }

    /** The camera's entry in recording.json. Comes before any frame. */
    public synchronized void describe(JSONObject description) {
        this.description = description;
    }

    /** May come in several parts. */
    public synchronized void onCodecConfig(ByteBuffer data) {
        if (recentPtsUs.isEmpty()) codecConfig.write(copyOf(data.duplicate()), 0, data.remaining());
    }

    public synchronized void onFrame(long ptsUs, boolean key, ByteBuffer data) {
        lastFrameAtNs = device.monotonicNs();
        recentPtsUs.add(ptsUs);
        while (ptsUs - recentPtsUs.getFirst() > FPS_WINDOW_US) recentPtsUs.removeFirst();
        if (files != null && (key || framesWritten > 0)) {
            if (framesWritten == 0) files.addCodecConfig(camera, codecConfig.toByteArray());
            files.addFrame(camera, ptsUs, key, copyOf(data));
            framesWritten++;
        }
    }

    public synchronized void onResult(Result result) {
        latest = result;
        recentResults.add(result);
        if (recentResults.size() > RESULTS_KEPT) recentResults.removeFirst();
        if (files != null) files.addResult(camera, result);
    }

    /** Write from the next key frame on. */
    synchronized void writeTo(RecordingFiles files) {
        this.files = files;
        for (Result result : recentResults) files.addResult(camera, result);
    }

    synchronized void stopWriting() {
        files = null;
        framesWritten = 0;
    }

    synchronized boolean isWriting() {
        return framesWritten > 0;
    }

    synchronized boolean hadFrameWithin(long ns) {
        return !recentPtsUs.isEmpty() && device.monotonicNs() - lastFrameAtNs < ns;
    }

    synchronized Result latestResult() {
        return latest;
    }

    synchronized JSONObject description() {
        return description;
    }

    synchronized JSONObject status() throws JSONException {
        boolean live = hadFrameWithin(FPS_WINDOW_US * 1000);
        long spanUs = live ? recentPtsUs.getLast() - recentPtsUs.getFirst() : 0;
        return new JSONObject()
                .put("frames", framesWritten)
                .put("fps", spanUs > 0 ? (recentPtsUs.size() - 1) * 1e6 / spanUs : 0)
                .put("exposure_locked", latest.locked())
                .put("torch", latest.torchOn());
    }

    private static byte[] copyOf(ByteBuffer data) {
        byte[] bytes = new byte[data.remaining()];
        data.get(bytes);
        return bytes;
    }
}

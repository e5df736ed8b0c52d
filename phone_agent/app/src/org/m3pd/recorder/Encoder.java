package org.m3pd.recorder;

import android.media.MediaCodec;
import android.media.MediaCodecInfo;
import android.media.MediaFormat;
import android.os.Bundle;
import android.os.Handler;
import android.view.Surface;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.m3pd.recorder.core.Camera;
import org.m3pd.recorder.core.Capture;

/** One camera's H.264 encoder. Its lock keeps close() from freeing a buffer that is being read. */
final class Encoder extends MediaCodec.Callback {
    static final int WIDTH = 1280;
    static final int HEIGHT = 720;
    static final int FPS = 30;

    Surface input;

    private final Camera camera;
    private final Capture capture;
    private final MediaCodec codec;
    private boolean closed;

    Encoder(Camera camera, Capture capture) throws IOException {
        this.camera = camera;
        this.capture = capture;
        codec = MediaCodec.createEncoderByType(MediaFormat.MIMETYPE_VIDEO_AVC);
    }

    String name() {
        return codec.getName();
    }

    void start(int bitrateBps, Handler thread) {
        MediaFormat format =
                MediaFormat.createVideoFormat(MediaFormat.MIMETYPE_VIDEO_AVC, WIDTH, HEIGHT);
        format.setInteger(
                MediaFormat.KEY_COLOR_FORMAT, MediaCodecInfo.CodecCapabilities.COLOR_FormatSurface);
        format.setInteger(MediaFormat.KEY_BIT_RATE, bitrateBps);
        format.setInteger(MediaFormat.KEY_FRAME_RATE, FPS);
        format.setInteger(MediaFormat.KEY_I_FRAME_INTERVAL, 1);
        // Only a hint, but B-frames are off by default, so frames leave in the order of exposure.
        format.setInteger(MediaFormat.KEY_PROFILE, MediaCodecInfo.CodecProfileLevel.AVCProfileBaseline);
        // Level 3.1 would do for this size, but ends at 14 Mbit/s.
        format.setInteger(MediaFormat.KEY_LEVEL, MediaCodecInfo.CodecProfileLevel.AVCLevel41);
        format.setInteger(MediaFormat.KEY_PRIORITY, 0); // real time
        codec.setCallback(this, thread);
        codec.configure(format, null, null, MediaCodec.CONFIGURE_FLAG_ENCODE);
        input = codec.createInputSurface();
        codec.start();
    }

    void requestKeyFrame() {
        Bundle parameters = new Bundle();
        parameters.putInt(MediaCodec.PARAMETER_KEY_REQUEST_SYNC_FRAME, 0);
        codec.setParameters(parameters);
    }

    synchronized void close() {
        closed = true;
        codec.release();
        if (input != null) input.release();
    }

    @Override
    public synchronized void onOutputBufferAvailable(
            MediaCodec unused, int index, MediaCodec.BufferInfo info) {
        if (closed) return;
        try {
            ByteBuffer data = codec.getOutputBuffer(index);
            if (data != null && info.size > 0) {
                data.limit(info.offset + info.size);
                data.position(info.offset);
                if ((info.flags & MediaCodec.BUFFER_FLAG_CODEC_CONFIG) != 0) {
                    capture.feed(camera).onCodecConfig(data);
                } else {
                    boolean key = (info.flags & MediaCodec.BUFFER_FLAG_KEY_FRAME) != 0;
                    capture.feed(camera).onFrame(info.presentationTimeUs, key, data);
                }
            }
            codec.releaseOutputBuffer(index, false);
        } catch (RuntimeException error) {
            fail(error);
        }
    }

    @Override
    public void onError(MediaCodec unused, MediaCodec.CodecException error) {
        fail(error);
    }

    @Override
    public void onInputBufferAvailable(MediaCodec unused, int index) {}

    @Override
    public void onOutputFormatChanged(MediaCodec unused, MediaFormat format) {}

    private void fail(RuntimeException error) {
        capture.fail("camera_error", "the " + camera.word + " encoder: " + error);
    }
}

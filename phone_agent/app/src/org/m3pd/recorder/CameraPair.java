package org.m3pd.recorder;

import android.hardware.camera2.CameraAccessException;
import android.hardware.camera2.CameraDevice;
import android.hardware.camera2.CameraManager;
import android.os.Handler;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.json.JSONException;
import org.m3pd.recorder.core.Camera;
import org.m3pd.recorder.core.Capture;
import org.m3pd.recorder.core.Device;

/**
 * Both cameras, in the order that Android demands: open both, and only then configure either.
 * Everything here runs on the camera thread, so an earlier pair is closed before the next opens.
 */
final class CameraPair implements Device.Cameras {
    private final CameraManager manager;
    private final Handler cameraThread;
    private final Handler encoderThread;
    private final Capture capture;
    private final List<CameraStream> streams = new ArrayList<>();
    private int opened;
    private boolean closed;

    CameraPair(CameraManager manager, Handler cameraThread, Handler encoderThread, Capture capture) {
        this.manager = manager;
        this.cameraThread = cameraThread;
        this.encoderThread = encoderThread;
        this.capture = capture;
    }

    void open(final CameraPlan plan, final int bitrateBps, final MainActivity screen) {
        cameraThread.post(new Step() {
            @Override
            void take() throws CameraAccessException, IOException, JSONException {
                if (screen == null) throw new IllegalStateException("the app left the screen");
                Preview backPreview = plan.backPreview ? screen.preview(Camera.BACK) : null;
                open(Camera.BACK, plan.backId, bitrateBps, backPreview);
                open(Camera.FRONT, plan.frontId, bitrateBps, screen.preview(Camera.FRONT));
            }
        });
    }

    @Override
    public void lockExposure(final boolean locked) {
        cameraThread.post(new Step() {
            @Override
            void take() throws CameraAccessException {
                for (CameraStream stream : streams) stream.repeat(locked);
            }
        });
    }

    @Override
    public void requestKeyFrames() {
        cameraThread.post(new Step() {
            @Override
            void take() {
                for (CameraStream stream : streams) stream.encoder.requestKeyFrame();
            }
        });
    }

    @Override
    public void close() {
        cameraThread.post(new Step() {
            @Override
            void take() {
                closed = true;
                for (CameraStream stream : streams) stream.close();
            }
        });
    }

    private void open(final Camera camera, String id, int bitrateBps, Preview preview)
            throws CameraAccessException, IOException, JSONException {
        final CameraStream stream = new CameraStream(
                camera, manager.getCameraCharacteristics(id), preview, capture, cameraThread);
        streams.add(stream);
        stream.startEncoder(id, bitrateBps, encoderThread);
        manager.openCamera(id, new CameraDevice.StateCallback() {
            @Override
            public void onOpened(CameraDevice device) {
                if (closed) {
                    device.close();
                    return;
                }
                stream.device = device;
                if (++opened == Camera.values().length) configureBoth();
            }

            @Override
            public void onDisconnected(CameraDevice device) {
                capture.fail("two_cameras", "the " + camera.word + " camera was taken away");
                device.close();
            }

            @Override
            public void onError(CameraDevice device, int error) {
                String code = error == ERROR_CAMERA_DISABLED ? "camera_error" : "two_cameras";
                capture.fail(code, "the " + camera.word + " camera reports error " + error);
                device.close();
            }
        }, cameraThread);
    }

    private void configureBoth() {
        new Step() {
            @Override
            void take() throws CameraAccessException {
                for (CameraStream stream : streams) stream.configure();
            }
        }.run();
    }

    /** Camera2 and MediaCodec report most failures as unchecked exceptions. None may kill the app. */
    private abstract class Step implements Runnable {
        abstract void take() throws CameraAccessException, IOException, JSONException;

        @Override
        public void run() {
            try {
                if (!closed) take();
            } catch (CameraAccessException error) {
                boolean disabled = error.getReason() == CameraAccessException.CAMERA_DISABLED;
                capture.fail(disabled ? "camera_error" : "two_cameras", error.toString());
            } catch (IOException | JSONException | RuntimeException error) {
                capture.fail("camera_error", error.toString());
            }
        }
    }
}

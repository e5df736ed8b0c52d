package org.m3pd.recorder;

import android.graphics.Rect;
import android.hardware.camera2.CameraAccessException;
import android.hardware.camera2.CameraCaptureSession;
import android.hardware.camera2.CameraCharacteristics;
import android.hardware.camera2.CameraDevice;
import android.hardware.camera2.CaptureRequest;
import android.hardware.camera2.CaptureResult;
import android.hardware.camera2.TotalCaptureResult;
import android.os.Handler;
import android.util.Range;
import android.view.Surface;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.json.JSONException;
import org.json.JSONObject;
import org.m3pd.recorder.core.Camera;
import org.m3pd.recorder.core.Capture;
import org.m3pd.recorder.core.Result;

/** One camera's session, which feeds its encoder and its preview. Used on the camera thread. */
final class CameraStream {
    CameraDevice device;
    Encoder encoder;

    private final Camera camera;
    private final CameraCharacteristics traits;
    private final Preview preview;
    private final Capture capture;
    private final Handler cameraThread;
    private Surface previewSurface;
    private CameraCaptureSession session;
    private CaptureRequest.Builder request;

    private final CameraCaptureSession.CaptureCallback results =
            new CameraCaptureSession.CaptureCallback() {
        @Override
        public void onCaptureCompleted(
                CameraCaptureSession session, CaptureRequest request, TotalCaptureResult reported) {
            Result result = new Result();
            result.frameNumber = reported.getFrameNumber();
            result.sensorNs = reported.get(CaptureResult.SENSOR_TIMESTAMP);
            result.exposureNs = reported.get(CaptureResult.SENSOR_EXPOSURE_TIME);
            result.skewNs = reported.get(CaptureResult.SENSOR_ROLLING_SHUTTER_SKEW);
            result.iso = reported.get(CaptureResult.SENSOR_SENSITIVITY);
            result.aeState = reported.get(CaptureResult.CONTROL_AE_STATE);
            result.awbState = reported.get(CaptureResult.CONTROL_AWB_STATE);
            result.flashState = reported.get(CaptureResult.FLASH_STATE);
            capture.feed(camera).onResult(result);
        }
    };

    /** The preview may be null. */
    CameraStream(Camera camera, CameraCharacteristics traits, Preview preview, Capture capture,
            Handler cameraThread) {
        this.camera = camera;
        this.traits = traits;
        this.preview = preview;
        this.capture = capture;
        this.cameraThread = cameraThread;
    }

    void startEncoder(String cameraId, int bitrateBps, Handler encoderThread)
            throws IOException, JSONException {
        encoder = new Encoder(camera, capture);
        Rect sensor = traits.get(CameraCharacteristics.SENSOR_INFO_ACTIVE_ARRAY_SIZE);
        double rowsUsed = (double) sensor.width() * Encoder.HEIGHT / Encoder.WIDTH;
        Integer realtime = CameraCharacteristics.SENSOR_INFO_TIMESTAMP_SOURCE_REALTIME;
        Integer source = traits.get(CameraCharacteristics.SENSOR_INFO_TIMESTAMP_SOURCE);
        capture.feed(camera).describe(new JSONObject()
                .put("width", Encoder.WIDTH)
                .put("height", Encoder.HEIGHT)
                .put("sensor_orientation", (int) traits.get(CameraCharacteristics.SENSOR_ORIENTATION))
                .put("timestamp_source", realtime.equals(source) ? "realtime" : "unknown")
                .put("crop_height_share", Math.min(1, rowsUsed / sensor.height()))
                .put("camera_id", cameraId)
                .put("encoder", encoder.name()));
        encoder.start(bitrateBps, encoderThread);
    }

    void configure() throws CameraAccessException {
        List<Surface> targets = new ArrayList<>();
        targets.add(encoder.input);
        if (preview != null) {
            previewSurface = preview.newSurface();
            targets.add(previewSurface);
        }
        request = device.createCaptureRequest(CameraDevice.TEMPLATE_RECORD);
        for (Surface target : targets) request.addTarget(target);
        askForSteadyPictures();
        device.createCaptureSession(targets, new CameraCaptureSession.StateCallback() {
            @Override
            public void onConfigured(CameraCaptureSession configured) {
                session = configured;
                try {
                    repeat(false);
                } catch (CameraAccessException | RuntimeException error) {
                    capture.fail("two_cameras", error.toString());
                }
            }

            @Override
            public void onConfigureFailed(CameraCaptureSession failed) {
                capture.fail("two_cameras", "the " + camera.word + " camera refuses its streams");
            }
        }, cameraThread);
    }

    void repeat(boolean locked) throws CameraAccessException {
        if (Boolean.TRUE.equals(traits.get(CameraCharacteristics.CONTROL_AE_LOCK_AVAILABLE))) {
            request.set(CaptureRequest.CONTROL_AE_LOCK, locked);
        }
        if (Boolean.TRUE.equals(traits.get(CameraCharacteristics.CONTROL_AWB_LOCK_AVAILABLE))) {
            request.set(CaptureRequest.CONTROL_AWB_LOCK, locked);
        }
        session.setRepeatingRequest(request.build(), results, cameraThread);
    }

    /** Closing the device ends its session and puts out the torch. */
    void close() {
        if (device != null) device.close();
        if (encoder != null) encoder.close();
        if (previewSurface != null) {
            previewSurface.release();
            preview.blank();
        }
    }

    private void askForSteadyPictures() {
        request.set(CaptureRequest.CONTROL_MODE, CaptureRequest.CONTROL_MODE_AUTO);
        // The automatic flash modes would override the torch.
        request.set(CaptureRequest.CONTROL_AE_MODE, CaptureRequest.CONTROL_AE_MODE_ON);
        request.set(CaptureRequest.CONTROL_AWB_MODE, CaptureRequest.CONTROL_AWB_MODE_AUTO);
        Range<Integer> fps = steadiestFpsRange();
        if (fps != null) request.set(CaptureRequest.CONTROL_AE_TARGET_FPS_RANGE, fps);
        request.set(CaptureRequest.CONTROL_VIDEO_STABILIZATION_MODE,
                CaptureRequest.CONTROL_VIDEO_STABILIZATION_MODE_OFF);
        setIfListed(CameraCharacteristics.LENS_INFO_AVAILABLE_OPTICAL_STABILIZATION,
                CaptureRequest.LENS_OPTICAL_STABILIZATION_MODE,
                CaptureRequest.LENS_OPTICAL_STABILIZATION_MODE_OFF);
        if (camera == Camera.BACK) {
            request.set(CaptureRequest.FLASH_MODE, CaptureRequest.FLASH_MODE_TORCH);
            // On a fingertip autofocus would hunt for ever.
            setIfListed(CameraCharacteristics.CONTROL_AF_AVAILABLE_MODES,
                    CaptureRequest.CONTROL_AF_MODE, CaptureRequest.CONTROL_AF_MODE_OFF);
        }
    }

    /** [30, 30] if it is listed; a lower floor lets the camera slow down in dim light. */
    private Range<Integer> steadiestFpsRange() {
        Range<Integer> best = null;
        for (Range<Integer> range :
                traits.get(CameraCharacteristics.CONTROL_AE_AVAILABLE_TARGET_FPS_RANGES)) {
            boolean steadier = best == null || range.getLower() > best.getLower();
            if (range.getUpper() == Encoder.FPS && steadier) best = range;
        }
        return best;
    }

    private void setIfListed(
            CameraCharacteristics.Key<int[]> list, CaptureRequest.Key<Integer> key, int mode) {
        int[] modes = traits.get(list);
        for (int listed : modes == null ? new int[0] : modes) {
            if (listed == mode) request.set(key, mode);
        }
    }
}

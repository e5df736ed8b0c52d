package org.m3pd.recorder.core;

import org.json.JSONException;
import org.json.JSONObject;

/** All that this package needs from Android, so that it also runs on a plain JVM. */
public interface Device {
    /** Counts through sleep. */
    long bootNs();

    /** Stands still in sleep. */
    long monotonicNs();

    long wallMs();

    String bootId();

    /** A new object with apk_sha256, model, android_sdk and two_cameras_advertised. */
    JSONObject identity() throws JSONException;

    /** A new object with battery_percent, charging, battery_celsius and thermal_status. */
    JSONObject health() throws JSONException;

    long freeBytes();

    boolean hasCameraPermission();

    void askCameraPermission();

    boolean onScreen();

    /** The seconds are NaN where no time is to be shown. */
    void show(String instruction, double secondsLeft);

    /** A small JPEG, or null. */
    byte[] preview(Camera camera);

    /** How many ways of running both cameras there are to try, the best first. */
    int cameraPlans() throws Refusal;

    /** Returns at once. Frames, results and any failure go to the capture. */
    Cameras openCameras(int plan, int bitrateBps, Capture capture);

    /** Both cameras. No call waits for them. */
    interface Cameras {
        void lockExposure(boolean locked);

        void requestKeyFrames();

        void close();
    }
}

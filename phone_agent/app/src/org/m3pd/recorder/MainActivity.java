package org.m3pd.recorder;

import android.Manifest;
import android.app.Activity;
import android.graphics.Color;
import android.os.Bundle;
import android.view.Gravity;
import android.view.View;
import android.view.WindowManager;
import android.widget.FrameLayout;
import android.widget.LinearLayout;
import android.widget.TextView;
import org.m3pd.recorder.core.Camera;

/**
 * What the subject sees. Any app may launch it, so it reads nothing from its intent and starts
 * nothing: cameras open only on a request from ADB.
 *
 * <p>The screen lights the face. Its brightness is therefore fixed, and what changes on it, the
 * fingertip with its pulse and the seconds, is kept small.
 */
public final class MainActivity extends Activity {
    private static final long REFRESH_MS = 200;
    private static final float BRIGHTNESS = 0.6f;
    private static final int FILL = FrameLayout.LayoutParams.MATCH_PARENT;
    private static final int WRAP = FrameLayout.LayoutParams.WRAP_CONTENT;
    private static final String WAITING = "Waiting for the computer";
    private static final String GET_READY =
            "Put your face in the oval. Cover the back camera and its light with a fingertip.";

    static volatile Instruction instruction = new Instruction("", Double.NaN);

    private RecorderApp app;
    private Preview face;
    private Preview finger;
    private View curtain;
    private FaceGuide guide;
    private TextView words;
    private TextView timeLeft;

    private final Runnable refresh = new Runnable() {
        @Override
        public void run() {
            boolean filming = app.recorder.isFilming();
            Instruction now = instruction;
            setText(words, !filming ? WAITING : now.text().isEmpty() ? GET_READY : now.text());
            setText(timeLeft, app.recorder.isBusy() ? now.timeLeft() : "");
            guide.setRecording(app.recorder.isBusy());
            // A closed camera leaves its last picture behind, and the next subject must not see it.
            curtain.setVisibility(face.isLive() ? View.INVISIBLE : View.VISIBLE);
            guide.postDelayed(this, REFRESH_MS);
        }
    };

    Preview preview(Camera camera) {
        return camera == Camera.FRONT ? face : finger;
    }

    boolean hasPreviews() {
        return face.isReady() && finger.isReady();
    }

    void askCameraPermission() {
        runOnUiThread(new Runnable() {
            @Override
            public void run() {
                requestPermissions(new String[] {Manifest.permission.CAMERA}, 0);
            }
        });
    }

    @Override
    protected void onCreate(Bundle savedState) {
        super.onCreate(savedState);
        app = (RecorderApp) getApplication();
        WindowManager.LayoutParams window = getWindow().getAttributes();
        window.screenBrightness = BRIGHTNESS;
        getWindow().setAttributes(window);
        // FLAG_SECURE keeps the face out of the list of recent apps, whose pictures go to disk.
        getWindow().addFlags(WindowManager.LayoutParams.FLAG_SECURE
                | WindowManager.LayoutParams.FLAG_KEEP_SCREEN_ON);
        setContentView(buildViews());
    }

    // Start and stop, not resume and pause: the dialog that a replugged cable raises only pauses.
    @Override
    protected void onStart() {
        super.onStart();
        app.device.screen = this;
        refresh.run();
    }

    @Override
    protected void onStop() {
        guide.removeCallbacks(refresh);
        if (app.device.screen == this) app.device.screen = null;
        super.onStop();
    }

    /** The subject holds the phone, and a stray touch must not end the take. */
    @Override
    public void onBackPressed() {
        if (!app.recorder.isBusy()) super.onBackPressed();
    }

    @Override
    public void onWindowFocusChanged(boolean focused) {
        super.onWindowFocusChanged(focused);
        getWindow().getDecorView().setSystemUiVisibility(View.SYSTEM_UI_FLAG_IMMERSIVE_STICKY
                | View.SYSTEM_UI_FLAG_LAYOUT_STABLE
                | View.SYSTEM_UI_FLAG_LAYOUT_HIDE_NAVIGATION
                | View.SYSTEM_UI_FLAG_HIDE_NAVIGATION
                | View.SYSTEM_UI_FLAG_FULLSCREEN);
    }

    private View buildViews() {
        face = new Preview(this);
        finger = new Preview(this);
        curtain = new View(this);
        curtain.setBackgroundColor(Color.BLACK);
        guide = new FaceGuide(this);
        words = label(26);
        timeLeft = label(22);

        // At the top, so that reading keeps the eyes near the camera.
        LinearLayout banner = new LinearLayout(this);
        banner.setOrientation(LinearLayout.VERTICAL);
        banner.setBackgroundColor(0xB0000000);
        banner.setPadding(dp(16), dp(32), dp(16), dp(8));
        banner.addView(words);
        banner.addView(timeLeft);

        FrameLayout.LayoutParams corner =
                new FrameLayout.LayoutParams(dp(45), dp(80), Gravity.BOTTOM | Gravity.END);
        corner.setMargins(0, 0, dp(16), dp(32));
        FrameLayout root = new FrameLayout(this);
        root.setBackgroundColor(Color.BLACK);
        root.addView(face, new FrameLayout.LayoutParams(FILL, FILL, Gravity.CENTER));
        root.addView(finger, corner);
        root.addView(curtain, new FrameLayout.LayoutParams(FILL, FILL));
        root.addView(guide, new FrameLayout.LayoutParams(FILL, FILL));
        root.addView(banner, new FrameLayout.LayoutParams(FILL, WRAP, Gravity.TOP));
        return root;
    }

    private TextView label(float sizeSp) {
        TextView label = new TextView(this);
        label.setTextSize(sizeSp);
        label.setTextColor(Color.WHITE);
        label.setGravity(Gravity.CENTER);
        return label;
    }

    private int dp(int size) {
        return Math.round(size * getResources().getDisplayMetrics().density);
    }

    private static void setText(TextView view, String text) {
        if (!text.contentEquals(view.getText())) view.setText(text);
    }
}

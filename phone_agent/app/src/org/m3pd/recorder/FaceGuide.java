package org.m3pd.recorder;

import android.content.Context;
import android.graphics.Canvas;
import android.graphics.Color;
import android.graphics.Paint;
import android.view.View;

/** The oval that the face should fill: white before a recording, green during one. */
final class FaceGuide extends View {
    private static final int RECORDING_GREEN = 0xFF4CD964;

    private final Paint line = new Paint(Paint.ANTI_ALIAS_FLAG);

    FaceGuide(Context context) {
        super(context);
        line.setStyle(Paint.Style.STROKE);
        line.setStrokeWidth(3 * getResources().getDisplayMetrics().density);
    }

    void setRecording(boolean recording) {
        int colour = recording ? RECORDING_GREEN : Color.WHITE;
        if (colour == line.getColor()) return;
        line.setColor(colour);
        invalidate();
    }

    @Override
    protected void onDraw(Canvas canvas) {
        float x = getWidth() / 2f;
        float y = getHeight() / 2f;
        float radius = Math.min(0.3f * getWidth(), 0.2f * getHeight());
        canvas.drawOval(x - radius, y - 1.35f * radius, x + radius, y + 1.35f * radius, line);
    }
}

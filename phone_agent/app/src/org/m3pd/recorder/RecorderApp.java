package org.m3pd.recorder;

import android.app.Application;
import android.net.LocalServerSocket;
import android.net.LocalSocket;
import android.os.Process;
import android.os.SystemClock;
import android.util.Log;
import java.io.File;
import java.io.IOException;
import org.json.JSONException;
import org.m3pd.recorder.core.Protocol;
import org.m3pd.recorder.core.Recorder;
import org.m3pd.recorder.core.Storage;

/** Owns everything but the screen, so that no activity's life or intent has a say in it. */
public final class RecorderApp extends Application {
    static final String TAG = "m3pd";
    private static final String SOCKET_NAME = "m3pd_recorder";

    AndroidDevice device;
    Recorder recorder;
    private Protocol protocol;

    @Override
    public void onCreate() {
        super.onCreate();
        // Since Android 12, allowBackup="false" alone does not stop a transfer to a new phone.
        Storage storage = new Storage(new File(getNoBackupFilesDir(), "recordings"));
        device = new AndroidDevice(this);
        recorder = new Recorder(device, storage);
        protocol = new Protocol(device, storage, recorder);
        new Thread("ticks") {
            @Override
            public void run() {
                tick();
            }
        }.start();
        new Thread("listener") {
            @Override
            public void run() {
                listen();
            }
        }.start();
    }

    private void tick() {
        try {
            while (true) {
                recorder.tick();
                SystemClock.sleep(Recorder.TICK_MS);
            }
        } catch (JSONException impossible) {
            throw new AssertionError(impossible);
        }
    }

    private void listen() {
        LocalServerSocket server = null;
        while (true) {
            try {
                if (server == null) server = new LocalServerSocket(SOCKET_NAME);
                admit(server.accept());
            } catch (IOException error) {
                // The process that this one replaces may hold the name a moment longer.
                Log.w(TAG, "cannot listen", error);
                SystemClock.sleep(500);
            }
        }
    }

    private void admit(final LocalSocket socket) throws IOException {
        if (!Protocol.admits(socket.getPeerCredentials().getUid())) {
            socket.close();
            return;
        }
        new Thread("connection") {
            @Override
            public void run() {
                // A ping that waits for the processor is a worse measurement.
                Process.setThreadPriority(Process.THREAD_PRIORITY_DISPLAY);
                try (LocalSocket open = socket) {
                    protocol.serve(open.getInputStream(), open.getOutputStream());
                } catch (IOException | JSONException | RuntimeException error) {
                    // Whatever became of this connection, a recording must go on.
                    Log.w(TAG, "connection lost", error);
                }
            }
        }.start();
    }
}

import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.json.JSONException;
import org.json.JSONObject;
import org.m3pd.recorder.core.*;

/**
 * The app's core with made-up cameras, listening on loopback. Arguments: its storage, a recording
 * whose front stream the cameras replay, and the APK's checksum. Standard input takes commands.
 */
public final class JvmPhone implements Device {
    static final long PERIOD_NS = 33_333_000;
    static final long ASLEEP_NS = 7 * 3600_000_000_000L;
    static final int ENCODER_DELAY_FRAMES = 2;
    static final int FRAMES_TO_CONVERGE = 3;

    final Map<String, String> settings = new ConcurrentHashMap<>();
    final List<byte[]> packets = new ArrayList<>();
    final String apkSha256;
    final byte[] codecConfig;
    final Recorder recorder;
    final Protocol protocol;
    volatile long skippedNs;
    volatile Pair pair;
    long nextFrameNs = monotonicNs();

    JvmPhone(String[] arguments) throws Exception {
        byte[] stream = Files.readAllBytes(Path.of(arguments[1], "front.h264"));
        List<String> rows = Files.readAllLines(Path.of(arguments[1], "front_frames.csv"));
        for (String row : rows.subList(1, rows.size())) {
            int offset = Integer.parseInt(row.split(",")[1]);
            packets.add(Arrays.copyOfRange(stream, offset, offset + Integer.parseInt(row.split(",")[2])));
        }
        codecConfig = Arrays.copyOf(stream, Integer.parseInt(rows.get(1).split(",")[1]));
        apkSha256 = arguments[2];
        Storage storage = new Storage(new File(arguments[0]));
        recorder = new Recorder(this, storage);
        protocol = new Protocol(this, storage, recorder);
    }

    public static void main(String[] arguments) throws Exception {
        JvmPhone phone = new JvmPhone(arguments);
        ServerSocket server = new ServerSocket(0, 50, InetAddress.getByName("127.0.0.1"));
        inBackground(() -> {
            while (true) {
                phone.catchUp(0);
                Thread.sleep(10);
            }
        });
        inBackground(() -> {
            while (true) {
                Socket socket = server.accept();
                socket.setTcpNoDelay(true);
                inBackground(() -> {
                    try (socket) {
                        phone.protocol.serve(socket.getInputStream(), socket.getOutputStream());
                    }
                });
            }
        });
        System.out.println(server.getLocalPort());
        BufferedReader commands = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = commands.readLine()) != null; ) {
            System.out.println(phone.obey(line.split(" ", 3)));
        }
        System.exit(0);
    }

    Object obey(String[] words) throws Exception {
        switch (words[0]) {
            case "set": return settings.put(words[1], words[2]);
            case "get": return settings.get(words[1]);
            case "torch": return pair != null;
            case "admits": return Protocol.admits(Integer.parseInt(words[1]));
            case "skip":
                for (int i = 0; i < 30 * Integer.parseInt(words[1]); i++) catchUp(PERIOD_NS);
                return "";
            default: throw new IllegalArgumentException(words[0]);
        }
    }

    /** Frames come before each tick, so a busy machine never looks like a silent camera. */
    synchronized void catchUp(long skipNs) throws JSONException {
        skippedNs += skipNs;
        for (; nextFrameNs <= monotonicNs(); nextFrameNs += PERIOD_NS) {
            Pair open = pair;
            if (open != null) open.expose(nextFrameNs);
        }
        recorder.tick();
    }

    boolean is(String setting) {
        return "true".equals(settings.get(setting));
    }

    final class Pair implements Cameras {
        final Capture capture;
        final int plan;
        volatile boolean locked;
        volatile int framesToKey = -1;
        int packet;
        long frameNumber;

        Pair(Capture capture, int plan) {
            this.capture = capture;
            this.plan = plan;
        }

        void expose(long atNs) throws JSONException {
            if (is("second_camera_refused") || plan < Integer.parseInt(settings.getOrDefault("first_good_plan", "0"))) {
                capture.fail("two_cameras", "plan " + plan + " refused");
                return;
            }
            if (framesToKey-- == 0) packet = 0;
            for (Camera camera : Camera.values()) {
                if (camera == Camera.BACK && is("back_silent")) continue;
                Feed feed = capture.feed(camera);
                if (frameNumber == 0) {
                    feed.describe(new JSONObject("{width: 64, height: 36, sensor_orientation: 270,"
                            + " timestamp_source: realtime, crop_height_share: 0.75}"));
                    feed.onCodecConfig(ByteBuffer.wrap(codecConfig, 0, 9));
                    feed.onCodecConfig(ByteBuffer.wrap(codecConfig, 9, codecConfig.length - 9));
                }
                feed.onResult(result(camera, atNs));
                long ptsUs = (atNs - ENCODER_DELAY_FRAMES * PERIOD_NS) / 1000;
                feed.onFrame(ptsUs, packet == 0, ByteBuffer.wrap(packets.get(packet)));
            }
            packet = (packet + 1) % packets.size();
            frameNumber++;
        }

        Result result(Camera camera, long atNs) {
            Result result = new Result();
            result.frameNumber = frameNumber;
            result.sensorNs = atNs + ASLEEP_NS;
            result.exposureNs = 10_000_000L;
            result.iso = 100;
            boolean searching = frameNumber < FRAMES_TO_CONVERGE || is("never_settles");
            result.aeState = result.awbState = searching ? 1 : locked ? 3 : 2;
            result.flashState = camera == Camera.BACK ? 3 : 0;
            return result;
        }

        public void lockExposure(boolean locked) { this.locked = locked; }
        public void requestKeyFrames() { framesToKey = ENCODER_DELAY_FRAMES; }
        public void close() { pair = null; }
    }

    public long bootNs() { return monotonicNs() + ASLEEP_NS; }
    public long monotonicNs() { return System.nanoTime() + skippedNs; }
    public long wallMs() { return System.currentTimeMillis(); }
    public String bootId() { return "jvm"; }
    public long freeBytes() { return is("storage_full") ? 1_000_000 : 48_000_000_000L; }
    public boolean hasCameraPermission() { return true; }
    public void askCameraPermission() {}
    public boolean onScreen() { return !is("off_screen"); }
    public byte[] preview(Camera camera) { return new byte[] {(byte) 0xFF, (byte) 0xD8, '\n'}; }
    public int cameraPlans() { return 3; }
    public Cameras openCameras(int plan, int bitrateBps, Capture capture) { return pair = new Pair(capture, plan); }

    public void show(String instruction, double secondsLeft) {
        settings.put("instruction", instruction);
        settings.put("seconds_left", Double.toString(secondsLeft));
    }

    public JSONObject identity() throws JSONException {
        return new JSONObject("{model: JVM, android_sdk: 29}").put("apk_sha256", apkSha256);
    }

    public JSONObject health() throws JSONException {
        return new JSONObject("{battery_percent: 86, charging: true, battery_celsius: 29.5, thermal_status: 0}");
    }

    interface Job { void run() throws Exception; }

    static void inBackground(Job job) {
        new Thread(() -> {
            try {
                job.run();
            } catch (java.io.IOException connectionEnded) {
                // as when a test pulls the cable
            } catch (Exception error) {
                error.printStackTrace();
                System.exit(1);
            }
        }).start();
    }
}

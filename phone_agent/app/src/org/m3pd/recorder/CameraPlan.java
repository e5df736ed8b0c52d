package org.m3pd.recorder;

import android.hardware.camera2.CameraAccessException;
import android.hardware.camera2.CameraCharacteristics;
import android.hardware.camera2.CameraManager;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.m3pd.recorder.core.Refusal;

/** One way to run a front and a back camera together. */
final class CameraPlan {
    private static final int MOST_PLANS = 6; // each may take seconds to fail

    final String frontId;
    final String backId;
    final boolean backPreview;

    private CameraPlan(String frontId, String backId, boolean backPreview) {
        this.frontId = frontId;
        this.backId = backId;
        this.backPreview = backPreview;
    }

    /** Never empty. What the phone advertises is not asked: many manage more than they say. */
    static List<CameraPlan> list(CameraManager manager) throws Refusal {
        List<String> fronts = new ArrayList<>();
        List<String> backs = new ArrayList<>();
        try {
            for (String id : manager.getCameraIdList()) {
                CameraCharacteristics traits = manager.getCameraCharacteristics(id);
                boolean flash =
                        Boolean.TRUE.equals(traits.get(CameraCharacteristics.FLASH_INFO_AVAILABLE));
                if (faces(traits, CameraCharacteristics.LENS_FACING_FRONT)) fronts.add(id);
                if (faces(traits, CameraCharacteristics.LENS_FACING_BACK) && flash) backs.add(id);
            }
        } catch (CameraAccessException | IllegalArgumentException error) {
            throw new Refusal("camera_error", error.toString());
        }
        if (fronts.isEmpty() || backs.isEmpty()) {
            throw new Refusal("two_cameras", "it lists no front camera, or no back one with a torch");
        }
        List<CameraPlan> plans = new ArrayList<>();
        for (String back : backs) {
            plans.add(new CameraPlan(fronts.get(0), back, true));
            plans.add(new CameraPlan(fronts.get(0), back, false));
        }
        return plans.subList(0, Math.min(plans.size(), MOST_PLANS));
    }

    /** Whether any front and back camera are promised to run together; null on Android 10. */
    static Boolean advertisesPair(CameraManager manager) {
        try {
            Object groups = CameraManager.class.getMethod("getConcurrentCameraIds").invoke(manager);
            for (Object group : (Set<?>) groups) {
                boolean front = false;
                boolean back = false;
                for (Object id : (Set<?>) group) {
                    CameraCharacteristics traits = manager.getCameraCharacteristics((String) id);
                    front |= faces(traits, CameraCharacteristics.LENS_FACING_FRONT);
                    back |= faces(traits, CameraCharacteristics.LENS_FACING_BACK);
                }
                if (front && back) return true;
            }
            return false;
        } catch (ReflectiveOperationException | CameraAccessException | RuntimeException unknown) {
            return null;
        }
    }

    private static boolean faces(CameraCharacteristics traits, Integer direction) {
        return direction.equals(traits.get(CameraCharacteristics.LENS_FACING));
    }
}

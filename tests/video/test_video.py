import json

import numpy as np
import pytest

from m3pd.sync.errors import M3pdError
from m3pd.tools.video.decode import decode_frames, quarter_turns, upright_image
from m3pd.tools.video.index import read_frame_index
from support.foreign_takes import frame_times_s, number_in, write_video


def test_awkward_phone_videos_are_counted_as_ffprobe_decodes_them(real_data):
    probed = json.loads((real_data / "android_mp4" / "ffprobe.json").read_text())
    assert len(probed) == 7
    for name, expected in probed.items():
        path = real_data / "android_mp4" / name
        times_s = read_frame_index(path).times_s
        np.testing.assert_allclose(times_s, expected["pts_time"], atol=2e-6, err_msg=name)
        count = 2 if "4k" in name else None
        frames = [(f.time, quarter_turns(f)) for f in decode_frames(path, stop=count)]
        assert frames == [
            (pytest.approx(t), expected["rotation"] // 90 % 4) for t in times_s[:count]
        ]


@pytest.mark.parametrize("suffix", [".mp4", ".avi", ".mkv"])
@pytest.mark.parametrize("b_frames", [0, 2])
def test_decoding_can_start_at_any_frame(tmp_path, suffix, b_frames):
    path = write_video(tmp_path / f"视频 1{suffix}", frame_times_s(70), b_frames=b_frames)
    for start, stop in [(0, 3), (19, 22), (20, 21), (45, 200)]:
        numbers = [number_in(upright_image(f)) for f in decode_frames(path, start, stop)]
        assert numbers == list(range(start, min(stop, 70)))


@pytest.mark.parametrize("rotation", [90, -90, 180])
def test_the_rotation_tag_is_honoured(tmp_path, rotation):
    path = write_video(tmp_path / "v.mp4", frame_times_s(20), rotation=rotation)
    image = upright_image(list(decode_frames(path))[19])
    assert image.shape == (32, 48, 3)
    assert number_in(image) == 19


@pytest.mark.parametrize(("name", "b_frames"), [("v.mp4", 0), ("v.mp4", 2), ("v.avi", 0)])
def test_a_cut_off_video_yields_its_whole_frames(tmp_path, name, b_frames):
    options = {"movflags": "faststart"} if name == "v.mp4" else {}
    path = write_video(tmp_path / name, frame_times_s(200), b_frames=b_frames, options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    index = read_frame_index(path)
    assert 0 < len(index.times_s) == 200 - index.lost_frames < 200
    assert len(list(decode_frames(path))) == len(index.times_s)


@pytest.mark.parametrize("kept_bytes", [0, 2000])
def test_a_video_without_its_index_says_so(tmp_path, kept_bytes):
    path = write_video(tmp_path / "v.mp4", frame_times_s(100))
    path.write_bytes(path.read_bytes()[:kept_bytes])
    with pytest.raises(M3pdError, match=r"v\.mp4 cannot be opened.*cut off.*Copy it again"):
        read_frame_index(path)

"""Finding the face: model files, landmarks, pose and warp."""

<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="48dp" android:height="48dp" android:viewportWidth="48" android:viewportHeight="48">
    <path android:fillColor="#B3261E" android:pathData="M0,0h48v48h-48z" />
    <path android:strokeColor="#FFFFFF" android:strokeWidth="3" android:strokeLineJoin="round"
        android:pathData="M6,30h8l6,-18l6,16l4,-4l4,6h8" />
</vector>

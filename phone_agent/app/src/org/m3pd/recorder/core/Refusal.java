package org.m3pd.recorder.core;

import org.json.JSONException;
import org.json.JSONObject;

/** A no that the desktop turns into advice. docs/phone.md lists the codes. */
public final class Refusal extends Exception {
    final String code;

    public Refusal(String code, String detail) {
        super(detail);
        this.code = code;
    }

    Refusal(String code) {
        this(code, "");
    }

    JSONObject toJson() throws JSONException {
        return new JSONObject().put("error", code).put("detail", getMessage());
    }
}

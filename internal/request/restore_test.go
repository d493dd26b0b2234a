package request

import "testing"

func restoredField(t *testing.T, text string) Field {
	t.Helper()
	f, err := ParseField(text)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestWhatASnapshotsFieldRestores(t *testing.T) {
	for _, c := range []struct{ field, snapshot, want string }{
		{"before.a", `{"a":null}`, `null`},
		{"before.a", `{"a":""}`, `""`},
		{"before.a", `{"a":{}}`, `{}`},
		{"before.a", `{"a":9007199254740993}`, `9007199254740993`},
		{"before.a.id", `{"a":null}`, `null`},
		{"before.a.#.id", `{"a":[]}`, `[]`},
		{"before.a.#.id", `{"a":null}`, `[]`},
		{"before.a.*", `{"a":{}}`, `[]`},
		{"before.a.#.id", `{"a":[{"id":1},{"id":null}]}`, `[1,null]`},
		{"before.a.#.b.#", `{"a":[{"b":[]},{"b":[1]},{"b":null},{"b":[2]}]}`, `[1,2]`},
		// What the snapshot does not show may be a typo in the config, and must not clear anything.
		{"before.a", `{}`, ``},
		{"before.a.id", `{"a":{}}`, ``},
		{"before.a.0", `{"a":[]}`, ``},
		{"before.a.#.id", `{}`, ``},
		{"before.a.#.id", `{"a":[{"id":1},{}]}`, ``},
		{"before.a.#.id", `{"a":7}`, ``},
		{"before.a.#.id", `<html>`, ``},
	} {
		if got := Restored(restoredField(t, c.field), &Answer{Status: 200, Body: []byte(c.snapshot)}).JSON(); string(got) != c.want {
			t.Errorf("%s of %s: got %q, want %q", c.field, c.snapshot, got, c.want)
		}
	}
}

func TestWhichValuesHoldARedactedField(t *testing.T) {
	redact := []Field{restoredField(t, "body.card.number"), restoredField(t, "before.keys.#.secret")}
	for _, c := range []struct {
		field, value string
		want         bool
	}{
		{"before.card.number", `"4242"`, true},
		{"before.card.number.last", `"2"`, true},
		{"before.card", `{"Number":"4242"}`, true},
		{"before", `{"keys":[{"secret":"s"}]}`, true},
		{"before.keys.#.secret", `["s"]`, true},
		{"before.keys.#", `[{"secret":"s"}]`, true},
		{"before.*.number", `["4242"]`, true},
		{"before.card", `{"brand":"visa"}`, false},
		{"before.keys.#.name", `["k"]`, false},
		{"before.title", `"card"`, false},
	} {
		if got := restoredField(t, c.field).HoldsRedacted(c.value, redact); got != c.want {
			t.Errorf("%s = %s: got %t", c.field, c.value, got)
		}
	}
}

package request

import (
	"strings"
	"testing"

	"toolgate/internal/refusal"
)

func TestParseKey(t *testing.T) {
	long := strings.Repeat("k", 255)
	for header, want := range map[string]string{
		"abc": "abc", `"abc"`: "abc", "a b": "a b", `"a\"b\\"`: `a"b\`, `a"b`: `a"b`, long: long, `"` + long + `"`: long,
	} {
		if got, err := ParseKey([]string{header}); got != want || err != nil {
			t.Errorf("%s: got %q, %v", header, got, err)
		}
	}
	if got, err := ParseKey(nil); got != "" || err != nil {
		t.Errorf("no header: got %q, %v", got, err)
	}
	for header, cause := range map[string]string{
		"": "empty", `""`: "empty", `"abc`: "quote", `"a"b`: "quote", `"a\n"`: "quote", `"a\`: "quote", `" a"`: "space",
		long + "k": "limit is 255", "a\x00b": "control", "a\nb\nc": "more than one",
	} {
		_, err := ParseKey(strings.Split(header, "\n"))
		wantRefusal(t, err, refusal.InvalidRequest, cause)
	}
}

// A key goes upstream bare, so it must read there as the same key.
func FuzzKey(f *testing.F) {
	for _, seed := range []string{"abc", `"a\"b"`, `"\"a\""`, `"`, " ", "é"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, header string) {
		key, err := ParseKey([]string{header})
		if err != nil {
			return
		}
		if again, err := ParseKey([]string{key}); again != key || err != nil {
			t.Errorf("%q gives %q, which gives %q, %v", header, key, again, err)
		}
	})
}

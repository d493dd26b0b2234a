package ledger

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"
)

// fullEntry sets every field, so that one added to Entry alone fails a test.
func fullEntry(t testing.TB, text string) Entry {
	e := Entry{Seq: 7, Time: time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC), Reasons: []string{text, "B"}, Shadow: true, Status: 201}
	e.Count, e.Since, e.Until, e.Givers = 31, e.Time.Add(-time.Hour), e.Time.Add(time.Hour), []string{"A", text}
	fields := reflect.ValueOf(&e).Elem()
	for i := range fields.NumField() {
		if field := fields.Field(i); field.Kind() == reflect.String {
			field.SetString(text + fields.Type().Field(i).Name)
		} else if field.IsZero() {
			t.Fatalf("no sample for %s", fields.Type().Field(i).Name)
		}
	}
	return e
}

func TestEntriesSurviveEncoding(t *testing.T) {
	for _, text := range []string{"", "a\"b\\c\n\x00", `","tenant":"x`, "é<>\u2028😀"} {
		want := fullEntry(t, text)
		got, err := Decode(want.Seq, want.Encode())
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("Decode = %+v, %v; want %+v", got, err, want)
		}
		var fromLine Entry
		if err := json.Unmarshal(Line(want.Seq, want.Encode()), &fromLine); err != nil || !reflect.DeepEqual(fromLine, want) {
			t.Errorf("the line reads as %+v, %v; want %+v", fromLine, err, want)
		}
	}
}

func TestLine(t *testing.T) {
	sparse := Entry{Time: time.Date(2026, 1, 2, 4, 4, 5, 0, time.FixedZone("", 3600)), Event: Started, Note: "\xff"}
	for stored, want := range map[string]string{
		string(sparse.Encode()): `{"seq":3,"time":"2026-01-02T03:04:05Z","event":"gateway.started","note":"` + "\ufffd" + `"}`,
		"":                      `{"seq":3,"damaged":""}`,
		"{\n}":                  `{"seq":3,"damaged":"ewp9"}`,
	} {
		if got := Line(3, []byte(stored)); string(got) != want {
			t.Errorf("Line(%q) = %s; want %s", stored, got, want)
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	e := fullEntry(b, "0123456789abcdef")
	for b.Loop() {
		e.Encode()
	}
}

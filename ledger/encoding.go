package ledger

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// linePrefix starts every entry's line, and no other line of an export.
const linePrefix = `{"seq":`

// Encode returns the entry as it is stored: one line of JSON, without its
// number. It runs on the request path, so it does without reflection.
func (e *Entry) Encode() []byte {
	var scratch [768]byte
	b := append(scratch[:0], `{"time":"`...)
	b = e.Time.UTC().AppendFormat(b, time.RFC3339Nano)
	b = appendText(append(b, `","event":`...), string(e.Event))
	b = appendMember(b, `,"call":`, e.Call)
	b = appendMember(b, `,"saga":`, e.Saga)
	b = appendMember(b, `,"pause":`, e.Pause)
	b = appendMember(b, `,"agent":`, e.Agent)
	b = appendMember(b, `,"tenant":`, e.Tenant)
	b = appendMember(b, `,"upstream":`, e.Upstream)
	b = appendMember(b, `,"tool":`, e.Tool)
	b = appendMember(b, `,"method":`, e.Method)
	b = appendMember(b, `,"risk":`, e.Risk)
	b = appendList(b, `,"reasons":[`, e.Reasons)
	if e.Shadow {
		b = append(b, `,"shadow":true`...)
	}
	b = appendMember(b, `,"fingerprint":`, e.Fingerprint)
	b = appendMember(b, `,"manifest":`, e.Manifest)
	b = appendMember(b, `,"reviewer":`, e.Reviewer)
	b = appendMember(b, `,"grant":`, e.Grant)
	b = appendList(b, `,"givers":[`, e.Givers)
	b = appendMember(b, `,"amends":`, e.Amends)
	if e.Status != 0 {
		b = strconv.AppendInt(append(b, `,"status":`...), int64(e.Status), 10)
	}
	b = appendMember(b, `,"answer":`, e.Answer)
	if e.Count != 0 {
		b = strconv.AppendInt(append(b, `,"count":`...), int64(e.Count), 10)
	}
	b = appendTime(b, `,"since":"`, e.Since)
	b = appendTime(b, `,"until":"`, e.Until)
	b = appendMember(b, `,"note":`, e.Note)
	return bytes.Clone(append(b, '}'))
}

func appendMember(b []byte, name, value string) []byte {
	if value == "" {
		return b
	}
	return appendText(append(b, name...), value)
}

func appendList(b []byte, opening string, values []string) []byte {
	if len(values) == 0 {
		return b
	}
	b = append(b, opening...)
	for _, value := range values {
		b = append(appendText(b, value), ',')
	}
	b[len(b)-1] = ']'
	return b
}

func appendTime(b []byte, opening string, at time.Time) []byte {
	if at.IsZero() {
		return b
	}
	return append(at.UTC().AppendFormat(append(b, opening...), time.RFC3339Nano), '"')
}

func appendText(b []byte, text string) []byte {
	// The only error is for invalid UTF-8, which has been replaced by U+FFFD.
	b, _ = jsontext.AppendQuote(b, text)
	return b
}

// Decode reads a stored entry.
func Decode(seq int64, stored []byte) (Entry, error) {
	var e Entry
	if err := json.Unmarshal(stored, &e); err != nil {
		return Entry{}, fmt.Errorf("ledger entry %d is unreadable: %w", seq, err)
	}
	e.Seq = seq
	return e, nil
}

// Line returns a stored entry with its number in front. This is what an export
// shows and what the tree hashes: the stored bytes, never a re-encoding.
func Line(seq int64, stored []byte) []byte {
	return appendLine(make([]byte, 0, len(stored)+32), seq, stored)
}

func appendLine(b []byte, seq int64, stored []byte) []byte {
	b = strconv.AppendInt(append(b, linePrefix...), seq, 10)
	members, isObject := bytes.CutPrefix(stored, []byte("{"))
	if !isObject || bytes.IndexByte(members, '\n') >= 0 {
		// Encode never wrote this. It must still be one line, with every byte in it.
		b = base64.StdEncoding.AppendEncode(append(b, `,"damaged":"`...), stored)
		return append(b, `"}`...)
	}
	return append(append(b, ','), members...)
}

// lineSeq returns the number that a line gives itself, and what follows it.
func lineSeq(line []byte) (seq int64, rest []byte, ok bool) {
	after, prefixed := bytes.CutPrefix(line, []byte(linePrefix))
	digits, rest, _ := bytes.Cut(after, []byte(","))
	n, err := strconv.ParseUint(string(digits), 10, 63)
	return int64(n), rest, prefixed && err == nil
}

// checkUnsealed checks an entry that no checkpoint covers yet: it must be valid JSON
// and have the right number. Validity rules out duplicate keys, so that a second
// "seq" cannot make the line pass for a sealed entry.
func checkUnsealed(seq int64, line []byte) error {
	if !jsontext.Value(line).IsValid() {
		line = nil
	}
	return checkNumbered(seq, line)
}

func checkNumbered(seq int64, line []byte) error {
	if n, rest, ok := lineSeq(line); !ok || n != seq || bytes.HasPrefix(rest, []byte(`"damaged":`)) {
		return brokenAt(seq, "entry %d, which is not yet sealed, is damaged or out of place", seq)
	}
	return nil
}

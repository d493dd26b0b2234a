package web

import (
	"fmt"
	"html/template"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/display"
	"toolgate/internal/wire"
)

var functions = template.FuncMap{
	"text": markedText, "brief": briefText, "visible": display.Visible, "span": span, "join": strings.Join, "sagaLink": sagaLink, "count": count,
	"since": time.Since, "until": time.Until, "codes": call.ReasonCodes, "undoLabel": wire.UndoLabel,
	"number":    func(n int) string { return humanize.Comma(int64(n)) },
	"label":     func(state any) string { return strings.ReplaceAll(fmt.Sprint(state), "_", " ") },
	"instant":   func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	"evidence":  briefEvidence,
	"exactSpan": exactSpan,
	"plain":     plainLines,
	"long":      func(text string) bool { return len(text) > 400 },
	"lines":     func(text string) []string { return strings.Split(text, "\n") },
	"sections":  func() []section { return sections },
	"levels":    func() []config.Level { return []config.Level{config.Critical, config.High, config.Medium, config.Low} },
}

type section struct{ Path, Name string }

var sections = []section{
	{"/", "Inbox"}, {agentsPath, "Agents"}, {"/calls", "History"}, {"/sagas", "Sagas"}, {"/ledger", "Ledger"}, {"/policy", "Policy"}, {"/overview", "Overview"},
}

var invisibleMark = regexp.MustCompile(`‹(U\+|0x)[0-9A-F]+›|` + display.CutMark + "|" + display.RestMark)

// markedText is other people's text, with what is invisible in it made to stand
// out, and kept from reordering the text around it.
func markedText(text string) template.HTML {
	escaped := template.HTMLEscapeString(display.Visible(text))
	return template.HTML("<bdi>" + invisibleMark.ReplaceAllString(escaped, `<span class="odd">$0</span>`) + "</bdi>")
}

// briefRoom is ample for an ordinary summary or value, of which a page may have hundreds.
const briefRoom display.Room = 2 << 10

// briefText is markedText, cut short if it is long.
func briefText(text string) template.HTML { return markedText(display.Clip(text, briefRoom)) }

// span words a duration as static/console.js does.
func span(d time.Duration) string {
	switch d = max(d, 0); {
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", int(d.Seconds()))
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", int(d.Minutes()))
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h", int(d.Hours()))
	}
	return fmt.Sprintf("%d d", int(d.Hours())/24)
}

// exactSpan words a duration from the config, which must not be rounded.
func exactSpan(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d > day && d%day == 0:
		return fmt.Sprintf("%d d", d/day)
	case d%time.Hour == 0:
		return fmt.Sprintf("%d h", d/time.Hour)
	case d%time.Minute == 0:
		return fmt.Sprintf("%d min", d/time.Minute)
	}
	return fmt.Sprintf("%g s", d.Seconds())
}

// momentText is a time for a sentence.
func momentText(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 MST") }

// count is "1 call" or "2,000 calls".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// evidence lists the values that made a call risky, each once.
func evidence(rec *call.Call) (all []call.Evidence) {
	for _, reason := range rec.Reasons {
		for _, e := range reason.Evidence {
			if !slices.Contains(all, e) {
				all = append(all, e)
			}
		}
	}
	return all
}

// briefEvidence is as much of a call's evidence as a row of the inbox could show.
func briefEvidence(rec *call.Call) (shown []string) {
	row := display.Table{Room: 2 * briefRoom}
	for _, e := range evidence(rec) {
		shown = append(shown, row.Row(e.Field+" = "+e.Value)...)
	}
	return shown
}

func sagaLink(id string) string { return "/sagas/" + url.PathEscape(id) }

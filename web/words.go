package web

import (
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"toolgate/internal/call"
	"toolgate/internal/console"
	"toolgate/internal/display"
	"toolgate/internal/wire"
)

var functions = template.FuncMap{
	"text": markedText, "brief": briefText, "value": valueText, "isBlock": isBlock, "lineCount": lineCount, "visible": display.Visible,
	"listing": console.NewListing, "textListing": textListing,
	"span": span, "duration": display.Duration, "since": time.Since, "until": time.Until, "moment": momentText,
	"count": count, "number": formatNumber, "join": strings.Join, "sagaLink": sagaLink, "codes": call.ReasonCodes, "undoLabel": wire.UndoLabel,
	"grantLink": grantLink, "whyGrantEnded": whyGrantEnded, "typedDuration": typedDuration,
	"label":   func(state any) string { return strings.ReplaceAll(fmt.Sprint(state), "_", " ") },
	"instant": func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	"indent":  func(depth int) string { return strings.Repeat("  ", depth) },
	"noTool":  func() string { return console.NoTool },
}

type section struct{ Path, Name string }

var sections = []section{
	{"/", "Inbox"}, {agentsPath, "Agents"}, {grantsPath, "Grants"}, {historyPath, "History"}, {"/sagas", "Sagas"},
	{ledgerPath, "Ledger"}, {policyPath, "Policy"}, {overviewPath, "Overview"},
}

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

// momentText is a time for a sentence.
func momentText(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 MST") }

// count is "1 call" or "2,000 calls".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return formatNumber(n) + " " + noun
}

func formatNumber(n int) string { return humanize.Comma(int64(n)) }

// statusText is "502 Bad Gateway".
func statusText(status int) string {
	return strings.TrimSpace(fmt.Sprint(status, " ", http.StatusText(status)))
}

func sagaLink(id string) string { return "/sagas/" + url.PathEscape(id) }

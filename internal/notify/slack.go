package notify

import (
	"strings"
	"time"

	"toolgate/config"
	"toolgate/internal/display"
	"toolgate/internal/records"
)

// Slack refuses a section over 3000 characters or with more than 10 fields, or a
// field over 2000 characters, and escaping can make one character five.
const (
	maxSummary = 590
	maxFields  = 10
	maxField   = 390
)

var titles = map[config.Event]string{
	config.CallHeld:           "A call is waiting for approval",
	config.CallUnknown:        "A call's outcome is unknown",
	config.SagaNeedsAttention: "A saga needs attention",
	config.ReloadFailed:       "The config was not reloaded",
	config.AgentPaused:        "An agent was paused",
	config.UpstreamDown:       "An upstream is down",
	config.UpstreamUp:         "An upstream is up again",
	config.CallApproved:       "A call was approved",
	config.CallRejected:       "A call was rejected",
	config.CallExpired:        "A call's hold expired",
	config.CallFinished:       "The outcome of a call that was held",
}

type slackMessage struct {
	// Text is what a phone shows. Slack finds links and mentions in it, so it
	// holds only the gateway's own words.
	Text        string       `json:"text"`
	Blocks      []slackBlock `json:"blocks"`
	UnfurlLinks bool         `json:"unfurl_links"`
}

type slackBlock struct {
	Type   string      `json:"type"`
	Text   slackText   `json:"text,omitzero"`
	Fields []slackText `json:"fields,omitempty"`
}

type slackText struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Emoji    *bool  `json:"emoji,omitzero"`
	Verbatim bool   `json:"verbatim,omitzero"`
}

// slackEscaper disarms the characters with which Slack writes mentions and links.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// plain is text in which Slack finds no markup, emoji, mention or link.
func plain(text string, limit int) slackText {
	text = display.Visible(text)
	if runes := []rune(text); len(runes) > limit {
		text = string(runes[:limit]) + "…"
	}
	return slackText{Type: "plain_text", Text: slackEscaper.Replace(text), Emoji: new(false)}
}

func forSlack(n records.Notice, link string) slackMessage {
	var fields []slackText
	for _, field := range [][2]string{
		{"State", string(n.State)}, {"Agent", n.Agent}, {"Tenant", n.Tenant}, {"Environment", n.Environment}, {"Upstream", n.Upstream}, {"Tool", n.Tool},
		{"Risk", n.Risk}, {"Reasons", strings.Join(n.Reasons, ", ")}, {"Saga", n.Saga}, {"Cause", string(n.Cause)}, {"Expires", clockTime(n.ExpiresAt)},
		{"Since", clockTime(n.Since)}, {"Counter-offer", string(n.Amended)}, {"User, as the agent claims", n.User}, {"Session, as the agent claims", n.Session},
	} {
		if field[1] != "" {
			fields = append(fields, plain(field[0]+": "+field[1], maxField))
		}
	}
	details := slackBlock{Type: "section", Fields: fields[:min(len(fields), maxFields)]}
	if n.Summary != "" {
		details.Text = plain(n.Summary, maxSummary)
	}
	title := titles[n.Event]
	blocks := []slackBlock{{Type: "header", Text: plain(title, maxField)}, details}
	if len(fields) > maxFields {
		blocks = append(blocks, slackBlock{Type: "section", Fields: fields[maxFields:]})
	}
	open := slackText{Type: "mrkdwn", Text: "<" + slackEscaper.Replace(link) + "|Open in Toolgate>", Verbatim: true}
	return slackMessage{Text: title, Blocks: append(blocks, slackBlock{Type: "section", Text: open})}
}

func clockTime(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format("2 Jan 15:04 MST")
}
